use std::{
    fs::{self, File},
    path::Path,
    process::Output,
    sync::LazyLock,
};

use nix::sys::signal::Signal;
use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;
use waypost::{
    maps::MapBackup,
    store::{Collection, Swap},
};

use crate::support::{
    backend::Backend,
    eventually, now,
    server::{Ask, ROOT, Server},
    tenant::{Tenant, path_of},
};

on_every_store!(a_backup_of_format_1_opens_whole);

const URL: &str = "https://example.com/";
const MAP: &str = "/domains/shop.example/map";
/// With fixed days, since midnight may come between two views.
static STATS: LazyLock<String> = LazyLock::new(|| {
    let today = jiff::tz::Offset::UTC.to_datetime(now()).date();
    format!("/stats?from={}&to={today}", today.yesterday().unwrap())
});

fn run(settings: &[(&str, String)], words: &[&str], input: Option<&Path>) -> Output {
    let folder = TempDir::new().unwrap();
    let mut command = Server::command(&folder, settings);
    input.map(|path| command.stdin(File::open(path).unwrap()));
    command.args(words).output().unwrap()
}

/// Its complaint; empty if it went well.
fn restore(backend: &Backend, file: &Path) -> String {
    let output = run(&[backend.setting()], &["restore", file.to_str().unwrap()], None);
    assert_eq!(output.status.success(), output.stderr.is_empty());
    String::from_utf8(output.stderr).unwrap()
}

fn back_up(backend: &Backend, file: &Path) {
    let output = run(&[backend.setting()], &["backup", file.to_str().unwrap()], None);
    assert!(output.status.success(), "{output:?}");
}

async fn put(tenant: &Tenant<'_>, path: &str, body: Value) {
    tenant.request(Method::PUT, &format!("{MAP}{path}")).json(&body).reply().await.expect(200);
}

/// Returns the workspace's key.
async fn fill(server: &Server) -> String {
    let (tenant, _) = server.acme().await;
    tenant.add_domain("shop.example").await;
    for path in ["/old-hat", "/hat"] {
        put(&tenant, "/entities/hat", json!({"path": path, "target": "/1"})).await;
    }
    let link = tenant
        .link(json!({"code": "kept", "domain": "shop.example", "external_id": "e", "tags": ["é"]}))
        .await;
    server.status_of(&link).await;
    tenant.delete(&path_of(&tenant.link(json!({"code": "gone"})).await)).await.expect(204);
    let many: Vec<_> = (0..700).map(|n| json!({"url": format!("{URL}{n}")})).collect();
    tenant.post("/links/bulk", json!({"links": many})).await.expect(200);
    server.name("named", URL).await;
    server.code_for(URL).await;
    eventually(async || tenant.get("/stats").await.json()["clicks"].clone(), 1).await;
    // The link's total has a writer of its own.
    eventually(async || tenant.get(&path_of(&link)).await.json()["clicks"].clone(), 1).await;
    tenant.key
}

/// What users can see of all that `fill` made.
async fn view(server: &Server, key: &str) -> Vec<String> {
    let tenant = Tenant { server, name: "acme".to_owned(), key: key.to_owned() };
    let mut seen = vec![server.code_for(URL).await, server.sign_in("owner").await.id()];
    for path in [
        "/links?limit=1000",
        "/links?external_id=e",
        &STATS,
        "/domains",
        "/workspace",
        &format!("{MAP}/export"),
    ] {
        seen.push(tenant.get(path).await.expect(200).text);
    }
    seen.push(tenant.try_link(json!({"url": format!("{URL}7"), "reuse": true})).await.expect(200).text);
    server.shorten(json!({"long_url": URL, "code": "gone"})).await.expect(409);
    assert_eq!(server.get("shop.example", "/old-hat").reply().await.redirect(), (301, "/hat"));
    assert_eq!(server.request(Method::HEAD, ROOT, "/named").reply().await.redirect(), (302, URL));
    seen
}

#[tokio::test]
async fn a_backup_moves_everything_through_every_store() {
    let folder = TempDir::new().unwrap();
    let mut from = Backend::sqlite();
    let file = folder.path().join("backup");
    let mut server = Server::on(&from);
    let key = fill(&server).await;
    let original = view(&server, &key).await;
    let counter = from.open().await.counter().await.unwrap();
    for to in [Backend::redis(), Backend::postgres(), Backend::cluster(), Backend::sqlite()] {
        back_up(&from, &file);
        // It runs through the restore, and must notice.
        server = Server::on(&to);
        assert_eq!(restore(&to, &file), "");
        assert!(restore(&to, &file).contains("has links or workspaces"));
        server.until_served("shop.example").await;
        assert_eq!(view(&server, &key).await, original);
        assert_eq!(to.open().await.counter().await.unwrap(), counter);
        from = to;
    }
}

/// It has what the samples of the stores lack: an account, stats and a URL map.
async fn a_backup_of_format_1_opens_whole(backend: Backend) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"));
    assert_eq!(restore(&backend, &folder.join("tests/samples/format-1.backup")), "");
    let server = Server::on(&backend);
    let key = server.admin(&["create-key", "acme"])["api_key"].as_str().unwrap().to_owned();
    let stats = Tenant { server: &server, name: "acme".to_owned(), key }
        .get("/stats?from=2026-12-26&to=2026-12-26")
        .await
        .json();
    assert_eq!(
        json!([stats["clicks"], stats["visitors"], stats["referrers"], stats["links"][0]["clicks"]]),
        json!([2, 1, [{"name": "example.org", "clicks": 2}], 2])
    );
    assert!(server.sign_in("owner").await.page("/app/w/acme").await.contains("Größe"));
    for (path, expected) in
        [("/sale", (302, URL)), ("/old-hat", (301, "/hat")), ("/blog/a", (301, "/news/a"))]
    {
        assert_eq!(server.get("shop.example", path).reply().await.redirect(), expected);
    }
    assert_eq!(server.clicks(&server.code_for(URL).await).await, Some(1));
}

#[tokio::test]
async fn a_full_database_of_ufus_moves_through_a_pipe_to_the_database_that_it_will_cache() {
    let redis = Backend::redis();
    let postgres = Backend::postgres();
    let folder = TempDir::new().unwrap();
    redis.write("", include_str!("../samples/ufus.redis")).await;
    let before = Server::on(&redis);
    let code = redis.nodes()[0].run("KEYS ufus:hash:*").lines().min().unwrap().replace("ufus:hash:", "");
    let burst = async |server: &Server| server.visit(&format!("v1/burst/{code}")).await.expect(200).json();
    let link = burst(&before).await;
    redis.nodes()[0].run("CONFIG SET maxmemory 1");
    let file = folder.path().join("piped");
    let both = [redis.setting(), postgres.setting()];
    fs::write(&file, run(&both[..1], &["backup", "-"], None).stdout).unwrap();
    assert!(run(&both, &["restore", "-"], Some(&file)).status.success());

    let after = Server::on_with(&postgres, &[("REDIS_URL", &redis.setting().1)]);
    assert_eq!(burst(&after).await, link);
    assert_eq!(after.code_for(link["long_url"].as_str().unwrap()).await, code);
}

#[tokio::test]
async fn a_damaged_file_changes_nothing_and_a_failed_restore_can_be_run_again() {
    let from = Backend::sqlite();
    let to = Backend::redis();
    let folder = TempDir::new().unwrap();
    let mut server = Server::on(&from);
    let [file, bad, small] = ["backup", "bad", "small"].map(|name| folder.path().join(name));
    server.name("first", URL).await;
    back_up(&from, &small);
    let key = fill(&server).await;
    let original = view(&server, &key).await;
    server.child.stop(Signal::SIGTERM);
    back_up(&from, &file);

    let text = fs::read_to_string(&file).unwrap();
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    for (damaged, cause) in [
        (String::new(), "is empty"),
        ("code,url\n".to_owned(), "not a file of"),
        (text[..text.len() - 100].to_owned(), "cut off"),
        (lines[..500].concat(), "cut off"),
        ([&lines[..5], &lines[6..]].concat().concat(), "checksum"),
        (text.replacen("example.com", "exemple.com", 1), "checksum"),
        (text.repeat(2), "checksum"),
        (text.replacen("\"url\"", "\"urn\"", 1), "damaged in line 2"),
        (text.replacen(":1}", ":99}", 1), "newer Waypost"),
    ] {
        fs::write(&bad, damaged).unwrap();
        assert!(restore(&to, &bad).contains(cause), "{cause}");
    }
    assert_eq!(to.nodes()[0].run("DBSIZE"), "0");
    assert!(
        !run(&[("DATA_DIR", "typo".to_owned())], &["backup", file.to_str().unwrap()], None).status.success()
    );

    // Redis refuses the records, which come after the links.
    for (last_file, links_left) in [(&small, 1), (&file, 705)] {
        to.nodes()[0]
            .run("FLUSHALL\nACL SETUSER default resetkeys ~ufus:[^ro]* ~*{store} ~*{workspaces} ~*links:*");
        assert!(restore(&to, &file).contains("the store failed"));
        to.nodes()[0].run("ACL SETUSER default allkeys");
        assert!(Server::refusal(&[("REDIS_URL", &to.setting().1)]).contains("waypost restore"));
        assert_eq!(restore(&to, last_file), "");
        assert_eq!(to.nodes()[0].run("KEYS ufus:hash:*").lines().count(), links_left);
    }
    assert_eq!(view(&Server::on(&to), &key).await, original);
}

#[tokio::test]
async fn a_map_that_changes_while_it_is_copied_is_whole() {
    let from = Backend::sqlite();
    let to = Backend::sqlite();
    let server = Server::on(&from);
    let tenant = server.tenant("acme").await;
    tenant.add_domain("shop.example").await;
    let entities = |word: &str| {
        let entity = |n| json!({"entity": format!("e{n}"), "path": format!("/{n}"), "target": format!("/{word:x<1000}")});
        json!({"entities": (0..1500).map(entity).collect::<Vec<_>>()})
    };
    put(&tenant, "/entities", entities("old")).await;
    let store = from.open().await;
    let copy_store = to.open().await;
    let name = store.collections().await.unwrap().into_iter().find(|name| name.starts_with("map:")).unwrap();
    let mut copy = MapBackup::of(&name).unwrap();
    let mut steps = 0;
    while let Some(records) = copy.next(&*store).await.unwrap() {
        let swaps: Vec<_> = records
            .into_iter()
            .map(|(key, value)| Swap { key, expected: None, wanted: Some(value) })
            .collect();
        copy_store.swap(&Collection::named(&name), &swaps).await.unwrap();
        if steps == 0 {
            put(&tenant, "/entities", entities("new")).await;
        }
        steps += 1;
    }
    let copied = to.dump().await;
    let is_copied = |line: &String| !line.starts_with(&name) || copied.contains(line);
    assert!(steps > 2 && from.dump().await.iter().all(is_copied));
}
