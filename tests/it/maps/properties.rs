//! Seeded sequences of changes, over so few paths that they keep meeting.

use std::collections::HashMap;

use proptest::{
    collection::vec,
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed},
};
use waypost::{
    error::Error,
    maps::{Action, EntityInput, Map, RedirectInput},
    model::{Email, Host, Name},
    service::Service,
    support::clock::Clock,
};

use super::SHOP;
use crate::support::fake_store::FakeStore;

const NAMES: &[&str] = &["hat", "cap", "bag"];
const PATHS: &[&str] = &["/a", "/A/", "/b", "/c", "/a/b", "/b/a", "/b/b"];
const SOURCES: &[&str] = &["/a", "/b", "/c", "/a/b", "/b/a", "/a?x=1", "/b?x=1", "/a/*", "/b/*", "/*"];
const TARGETS: &[&str] =
    &["/a", "/A/", "/b", "/c", "/a/b", "/b/a", "/a?x=1", "/b?x=1", "/a/:splat", "/b/:splat", "/:splat"];

#[derive(Clone, Debug)]
enum Step {
    Move(&'static str, &'static str),
    Remove(&'static str),
    /// A path for each of `NAMES`, all at once.
    Replace(Vec<&'static str>),
    Redirect(&'static str, &'static str),
    Unredirect(&'static str),
}

fn entity_step() -> impl Strategy<Value = Step> {
    prop_oneof![
        5 => (select(NAMES), select(PATHS)).prop_map(|(name, path)| Step::Move(name, path)),
        1 => select(NAMES).prop_map(Step::Remove),
        1 => vec(select(PATHS), NAMES.len()).prop_map(Step::Replace),
    ]
}

fn any_step() -> impl Strategy<Value = Step> {
    prop_oneof![
        3 => entity_step(),
        6 => (select(SOURCES), select(TARGETS)).prop_map(|(from, to)| Step::Redirect(from, to)),
        1 => select(SOURCES).prop_map(Step::Unredirect),
    ]
}

/// False if the map refused it.
async fn take(step: &Step, map: &Map<'_>) -> bool {
    let entity = |(name, path): (&&str, &&str)| EntityInput {
        entity: name.to_string(),
        path: path.to_string(),
        target: format!("/show/{name}"),
    };
    let outcome = match step {
        Step::Move(name, path) => map.put_entity(&entity((name, path))).await.map(drop),
        Step::Remove(name) => map.delete_entity(name, None).await,
        Step::Replace(paths) => map
            .replace_entities(&NAMES.iter().zip(paths).map(entity).collect::<Vec<_>>(), false)
            .await
            .map(drop),
        Step::Redirect(from, to) => {
            let input = RedirectInput { from: from.to_string(), to: Some(to.to_string()), status: None };
            map.put_redirect(&input).await.map(drop)
        }
        Step::Unredirect(from) => map.delete_redirect(from).await,
    };
    assert!(!matches!(outcome, Err(Error::Store(_) | Error::Internal(_))), "{outcome:?}");
    outcome.is_ok()
}

#[tokio::main(flavor = "current_thread")]
async fn with_an_empty_map(test: impl AsyncFnOnce(&Map)) {
    let config =
        waypost::config::Config::read(&[("BASE_URL", "https://sho.example")].into_iter().collect()).unwrap();
    let (Service { tenants, maps, .. }, _) =
        Service::start(&config, FakeStore::with([]), None, Clock::system()).await.unwrap();
    let name = Name::parse("acme").unwrap();
    let owner = Email::parse("owner@example.com").unwrap();
    let workspace = tenants.create_workspace(name, owner, None).await.unwrap();
    let host = Host::parse(SHOP).unwrap();
    let root = config.root(0);
    tenants.add_domain(&workspace, &host, None, &root).await.unwrap();
    test(&maps.open(&workspace, &host, &root).await.unwrap()).await;
}

fn folded(path: &str) -> String {
    path.trim_end_matches('/').to_lowercase()
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn every_path_that_an_entity_had_reaches_it_in_one_hop(steps in vec(entity_step(), 1..20)) {
        with_an_empty_map(async |map| renames_match_a_model(&steps, map).await);
    }

    #[test]
    fn no_sequence_of_changes_leaves_a_loop(steps in vec(any_step(), 1..20)) {
        with_an_empty_map(async |map| {
            for step in &steps {
                take(step, map).await;
                for path in PATHS {
                    follow(map, path).await;
                    follow(map, &format!("{path}?x=1")).await;
                }
            }
        });
    }
}

async fn renames_match_a_model(steps: &[Step], map: &Map<'_>) {
    // Where each entity is, and who last had each path.
    let mut places = HashMap::<&str, &str>::new();
    let mut holders = HashMap::new();
    for step in steps {
        let mut wanted = places.clone();
        let mut is_known = true;
        match step {
            Step::Move(name, path) => _ = wanted.insert(name, path),
            Step::Remove(name) => is_known = wanted.remove(name).is_some(),
            Step::Replace(paths) => wanted = NAMES.iter().copied().zip(paths.iter().copied()).collect(),
            Step::Redirect(..) | Step::Unredirect(_) => unreachable!(),
        }
        let taken: HashMap<_, _> = wanted.iter().map(|(name, path)| (folded(path), *name)).collect();
        let is_allowed = is_known && taken.len() == wanted.len();
        assert_eq!(take(step, map).await, is_allowed, "{step:?}");
        if is_allowed {
            places = wanted;
            holders.extend(taken);
        }
        for path in PATHS {
            let holder = holders.get(&folded(path)).and_then(|name| places.get_key_value(name));
            let expected = holder.map(|(name, place)| match folded(place) == folded(path) {
                true => Action::Rewrite(format!("/show/{name}")),
                false => Action::Redirect { status: 301, location: place.to_string().into() },
            });
            assert_eq!(map.resolve(path).await.unwrap(), expected, "{path} after {step:?}");
        }
    }
}

/// As a browser does, which gives up after 20 hops.
async fn follow(map: &Map<'_>, start: &str) {
    let mut hops = vec![start.to_owned()];
    while let Some(Action::Redirect { location, .. }) = map.resolve(hops.last().unwrap()).await.unwrap() {
        hops.push(String::from_utf8(location.to_vec()).unwrap());
        assert!(hops.len() <= 21, "{}", hops[..6].join(" -> "));
    }
}
