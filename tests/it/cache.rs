//! The cache and the change feed, on a paused clock.

use std::{sync::Arc, time::Duration};

use futures_util::future::join_all;
use tokio::time::{Instant, advance, sleep};
use waypost::{
    config::Config,
    error::Error,
    links::{AnonymousLinkInput, Created, Filter, LinkCache, LinkInput, Links, WriteContext},
    model::{Actor, Alphabet, Code, DomainId, Email, Name, Origin, Site},
    service::{Service, feed_follower::FeedFollower},
    store::{Change, DEADLINE},
    support::clock::Clock,
};

use crate::support::{fake_store::FakeStore, key, link};

const OLD: &str = "https://example.com/old";
const NEW: &str = "https://example.com/new";
const SECOND: Duration = Duration::from_secs(1);

async fn start(store: &Arc<FakeStore>) -> (Service, FeedFollower) {
    let config = Config::read(&[("RATE_LIMIT_ANONYMOUS", "0")].into_iter().collect()).unwrap();
    Service::start(&config, store.clone(), None, Clock::system()).await.unwrap()
}

/// A store with the link `sale`, and a node in front of it.
async fn node() -> (Arc<FakeStore>, Links) {
    let store = FakeStore::with([link("sale", OLD)]);
    let links = start(&store).await.0.links;
    (store, links)
}

async fn visit(links: &Links, path: &str) -> String {
    match links.lookup.find(DomainId::ROOT, path).await {
        Ok(link) => String::from_utf8(link.location.clone().unwrap().text.to_vec()).unwrap(),
        Err(Error::NoSuchLink) => "404".to_owned(),
        Err(Error::Store(_)) => "503".to_owned(),
        Err(error) => panic!("{error}"),
    }
}

#[tokio::test(start_paused = true)]
async fn many_visitors_of_a_cold_path_make_one_load() {
    for (path, loses_answers, outcome) in
        [("sale", false, OLD), ("none", false, "404"), ("sale", true, "503")]
    {
        let (store, links) = node().await;
        store.contents().delay = SECOND;
        store.contents().loses_answers = loses_answers;
        assert_eq!(join_all((0..50).map(|_| visit(&links, path))).await, [outcome; 50]);
        assert_eq!(store.contents().reads, 1);
    }
}

#[tokio::test(start_paused = true)]
async fn links_in_use_are_read_again_before_they_are_too_old() {
    let (store, links) = node().await;
    let cache = Arc::clone(&links.cache);
    let is_warm = || links.cache.warm(DomainId::ROOT, "sale").is_some();
    tokio::spawn(async move { cache.keep_refreshing().await });
    visit(&links, "sale").await;
    store.put(link("sale", NEW));
    tokio::time::sleep(200 * SECOND).await;
    assert!(is_warm());
    assert_eq!(visit(&links, "sale").await, NEW);

    // A change that comes during the read is not undone by it.
    let reads = store.contents().reads;
    store.contents().delay = SECOND;
    while store.contents().reads == reads {
        tokio::time::sleep(SECOND / 4).await;
    }
    links.cache.invalidate(&key("sale"));
    tokio::time::sleep(2 * SECOND).await;
    assert!(!is_warm());

    visit(&links, "sale").await;
    tokio::time::sleep(1000 * SECOND).await;
    assert!(!is_warm());
}

#[tokio::test(start_paused = true)]
async fn hits_do_not_renew_the_maximum_age() {
    let (store, links) = node().await;
    visit(&links, "sale").await;
    store.put(link("sale", NEW));
    for _ in 0..59 {
        advance(SECOND).await;
        assert_eq!(visit(&links, "sale").await, OLD);
    }
    advance(SECOND).await;
    assert!(links.cache.warm(DomainId::ROOT, "sale").is_none());
    assert_eq!(visit(&links, "sale").await, NEW);
}

#[tokio::test(start_paused = true)]
async fn a_miss_is_remembered_briefly() {
    let (store, links) = node().await;
    visit(&links, "later").await;
    store.put(link("later", NEW));
    assert_eq!(visit(&links, "later").await, "404");
    advance(SECOND).await;
    assert_eq!(visit(&links, "later").await, NEW);
}

#[tokio::test(start_paused = true)]
async fn a_load_that_began_before_a_change_is_not_kept() {
    for invalidate in [|cache: &LinkCache| cache.invalidate(&key("sale")), LinkCache::mark_all_stale] {
        let (store, links) = node().await;
        store.contents().delay = SECOND;
        let change = async {
            sleep(SECOND / 2).await;
            store.put(link("sale", NEW));
            store.contents().delay = Duration::ZERO;
            invalidate(&links.cache);
            visit(&links, "sale").await
        };
        let (before, after) = tokio::join!(visit(&links, "sale"), change);
        assert_eq!([before, after, visit(&links, "sale").await], [OLD, NEW, NEW]);
    }
}

#[tokio::test(start_paused = true)]
async fn in_an_outage_stale_links_are_served_and_nothing_is_called_missing() {
    for delay in [Duration::ZERO, DEADLINE] {
        let (store, links) = node().await;
        assert_eq!([visit(&links, "SALE").await, visit(&links, "None").await], [OLD, "404"]);
        store.contents().delay = delay;
        store.contents().loses_answers = true;
        advance(SECOND * 3600).await;

        for (path, outcome, limit) in
            [("sale", OLD, SECOND / 2), ("SALE", OLD, SECOND * 3), ("None", "503", SECOND * 3)]
        {
            let start = Instant::now();
            assert_eq!(visit(&links, path).await, outcome);
            assert!(start.elapsed() < limit, "{path} took {:?} on the paused clock", start.elapsed());
        }
    }
}

#[tokio::test(start_paused = true)]
async fn memory_is_bounded_in_bytes_and_a_scan_evicts_nothing() {
    let long = format!("{OLD}{}", "x".repeat(10_000));
    let codes: Vec<_> = (0..500).map(|n| format!("link-{n}")).collect();
    let cache = Arc::new(LinkCache::with_capacity(
        FakeStore::with(codes.iter().map(|code| link(code, &long))),
        1_000_000,
    ));
    let get = async |code: &str| cache.get(&key(code), Instant::now() + DEADLINE).await.unwrap();
    let held = || codes.iter().filter(|code| cache.warm(DomainId::ROOT, code).is_some()).count();
    for code in &codes {
        get(code).await.unwrap();
    }
    let before = held();
    assert!((50..100).contains(&before), "{before}");

    for n in 0..12_000 {
        assert!(get(&format!("scan-{n}")).await.is_none());
    }
    assert_eq!(held(), before);
}

#[tokio::test(start_paused = true)]
async fn the_feed_drops_what_changed_or_everything_if_the_place_is_lost() {
    let other = |number| (number, Change::Link(key("other")));
    let long_feed = (5..2500).map(other).chain([(2500, Change::Link(key("sale")))]).collect();
    for (case, feed, outcome) in [
        ("untouched", vec![other(5), other(6)], OLD),
        ("changed", long_feed, NEW),
        ("unknown entry", vec![other(5), (6, Change::Everything)], NEW),
        ("trimmed", vec![other(7)], NEW),
        ("reset", vec![other(1)], NEW),
        ("emptied", vec![], NEW),
    ] {
        let store = FakeStore::with([link("sale", OLD)]);
        store.contents().changes = vec![(5, Change::Link(key("sale")))];
        let (Service { links, .. }, mut follower) = start(&store).await;
        visit(&links, "sale").await;
        store.put(link("sale", NEW));
        store.contents().changes = feed;

        follower.catch_up().await.unwrap();
        assert_eq!(visit(&links, "sale").await, outcome, "{case}");
        follower.catch_up().await.unwrap();
        assert!(links.cache.warm(DomainId::ROOT, "sale").is_some(), "{case}: the place was not found again");
    }
}

#[tokio::test]
async fn a_generated_code_that_is_taken_is_drawn_again() {
    let (store, links) = node().await;
    for number in 195_112..2 * 195_112 {
        store.put(link(Code::from_number(number, Alphabet::Base58).as_str(), OLD));
    }
    let input = AnonymousLinkInput { url: NEW.to_owned(), ..AnonymousLinkInput::default() };
    let made = tokio::task::LocalSet::new()
        .run_until(links.anonymous.shorten(
            &input,
            [127, 0, 0, 1].into(),
            &Origin::parse("http://localhost").unwrap(),
        ))
        .await
        .unwrap();
    assert!(made.key.code.as_str().starts_with('3'), "{made:?}");
}

#[tokio::test(start_paused = true)]
async fn the_directory_is_read_again_each_minute_in_case_a_notice_was_lost() {
    let store = FakeStore::with([]);
    let (writer, _) = start(&store).await;
    let (reader, mut follower) = start(&store).await;
    let name = Name::parse("acme").unwrap();
    let owner = Email::parse("a@example.com").unwrap();
    let acme = writer.tenants.create_workspace(name, owner, None).await.unwrap();
    let site = |node: &Service| node.directory.known_site("acme.localhost");

    follower.catch_up().await.unwrap();
    assert_eq!([site(&writer), site(&reader)], [Some(Site::Tenant(acme.home)), None]);
    advance(SECOND * 60).await;
    follower.catch_up().await.unwrap();
    assert_eq!(site(&reader), site(&writer));
}

#[tokio::test]
async fn an_external_id_that_a_crash_left_reserved_is_taken_over() {
    let store = FakeStore::with([]);
    let (Service { tenants, links, .. }, _) = start(&store).await;
    let acme = tenants
        .create_workspace(Name::parse("acme").unwrap(), Email::parse("a@example.com").unwrap(), None)
        .await
        .unwrap();
    let input = LinkInput {
        url: Some(Some(NEW.into())),
        external_id: Some(Some("7".into())),
        ..LinkInput::default()
    };
    let root = Origin::parse("http://localhost").unwrap();
    let context = WriteContext { actor: Actor::Operator, workspace: &acme, root: &root };
    let create = async || {
        links.creator.create_many(&context, vec![Ok(input.clone())]).await.unwrap().remove(0).unwrap()
    };
    create().await;

    // As if the link had never been written, a while ago.
    store.contents().links.clear();
    for value in store.contents().records.values_mut() {
        *value = value.replace(r#""at":"20"#, r#""at":"19"#);
    }
    assert!(matches!(create().await, Created::New(_)));
    assert_eq!(links.search.list(&acme, &Filter::default(), None, 10, &root).await.unwrap().links.len(), 1);
}
