//! What any release stored must open in every later one. A sample in `tests/samples` never changes.

use serde_json::{Value, json};
use waypost::store::{FORMAT, OpenError};

use crate::support::{
    backend::Backend,
    eventually,
    server::{Ask, Server},
    tenant::Tenant,
};

on_every_store!(format_1_opens_whole, a_newer_format_is_not_opened);

async fn format_1_opens_whole(backend: Backend) {
    backend
        .write(include_str!("../../samples/format-1.sql"), include_str!("../../samples/format-1.redis"))
        .await;
    let server = Server::on(&backend);

    let shared = server.code_for("https://example.com/shared").await;
    assert_eq!(server.clicks(&shared).await, Some(2));
    assert_eq!(server.visit("docs/caf%C3%A9").await.redirect(), (302, "https://example.com/gr%C3%B6%C3%9Fe"));
    assert_eq!(server.visit("lasting").await.redirect(), (302, "https://example.com/lasting"));
    server.visit("ended").await.expect(410);
    eventually(async || server.clicks("docs/café").await, Some(2)).await;
    server.shorten(json!({"long_url": "https://example.com/", "code": "ended"})).await.expect(409);
    assert!(backend.open().await.next_counter(1).await.unwrap() > 4);

    let sample: Value = serde_json::from_str(include_str!("../../samples/format-1.json")).unwrap();
    let key = sample["api_keys"][if backend.nodes().is_empty() { "sql" } else { "redis" }].as_str().unwrap();
    let acme = Tenant { server: &server, name: "acme".to_owned(), key: key.to_owned() };
    let mut listed = acme.get("/links").await.expect(200).json()["data"].take();
    // The two samples were made in separate runs.
    for link in listed.as_array_mut().unwrap() {
        for field in ["id", "created_at", "updated_at", "last_clicked_at"] {
            link[field] = link[field].is_string().into();
        }
    }
    assert_eq!(listed, sample["links"]);
    assert_eq!(acme.get("/workspace").await.json()["links"], json!({"used": 2, "limit": 100}));
    assert_eq!(
        server.get("go.acme.example", "/").reply().await.redirect(),
        (302, "https://example.com/home")
    );
    server.post("go.acme.example", "/full").form(&[("password", "open sesame")]).reply().await.expect(303);
    acme.try_link(json!({"url": "https://example.com/full", "external_id": "order-7"})).await.expect(200);
    acme.try_link(json!({"url": "https://example.com/plain", "reuse": true})).await.expect(200);
    acme.try_link(json!({"url": "https://www.blocked.example/"})).await.expect(422);
    server.shorten(json!({"long_url": "https://example.com/", "code": "deleted"})).await.expect(409);
    server.visit("banned").await.expect(410);
    assert_eq!(server.admin(&["list-bans"])[0]["code"], "banned");
}

async fn a_newer_format_is_not_opened(backend: Backend) {
    backend.open().await;
    let newer = FORMAT + 1;
    backend.write(&format!("INSERT INTO waypost_format VALUES ({newer})"), "INCR ufus:format").await;
    assert!(matches!(backend.try_open().await, Err(OpenError::NewerFormat { found, .. }) if found == newer));
}

#[tokio::test]
async fn a_database_of_ufus_is_served_as_it_is() {
    for backend in [Backend::redis(), Backend::cluster()] {
        backend.write("", include_str!("../../samples/ufus.redis")).await;
        let server = Server::on(&backend);

        assert_eq!(
            server.visit("8fQz").await.redirect(),
            (302, "https://example.com/stra%C3%9Fe?a[]=1+2#top")
        );
        assert_eq!(server.visit("eW3k").await.redirect(), (302, "http://user:pw@example.net/"));
        assert!(!server.visit("kk9T").await.expect(410).text.contains("alert"));
        eventually(async || server.clicks("8fQz").await, Some(42)).await;
        assert_eq!(server.code_for("https://example.com/straße?a[]=1+2#top").await, "8fQz");
        server.shorten(json!({"long_url": "https://example.com/", "code": "8fQz"})).await.expect(409);
        assert_eq!(backend.nodes()[0].run("HLEN ufus:hash:8fQz\nGET ufus:counter"), "3\n3");
    }
}
