//! The operator stops abuse with one command, even if a running server has the link in its cache.

use serde_json::{Value, json};

use crate::support::{
    api_client::path_of,
    backend::Backend,
    eventually,
    server::{API, SendRequest, Server},
};

on_every_store!(bans_suspensions_and_blocks_reach_a_running_server);

const FALLBACK: &str = "https://example.com/over";

async fn bans_suspensions_and_blocks_reach_a_running_server(backend: Backend) {
    let server = Server::on(&backend);
    let acme = server.tenant("acme").await;
    let rival = server.tenant("rival").await;
    acme.add_domain("go.acme.example").await;
    let fields = json!({"url": "https://cdn.bad.example/", "domain": "go.acme.example", "code": "sale", "fallback_url": FALLBACK});
    let link = acme.link(fields.clone()).await;
    let unrelated_link = rival.link(json!({"url": "https://notbad.example/"})).await;
    let wait_for_status =
        async |link: &Value, status| eventually(async || server.status_of(link).await, status).await;

    for (stop, undo, subject, patch_status) in [
        ("ban", "unban", "go.acme.example/SALE", 403),
        ("suspend", "resume", "acme", 403),
        ("block", "unblock", "BAD.example", 200),
    ] {
        assert_eq!(server.status_of(&link).await, 302);
        server.admin(&[stop, subject]);
        wait_for_status(&link, 410).await;
        assert!(!server.visit_link(&link, "+").reply().await.expect(410).text.contains("bad.example"));
        assert_eq!(server.status_of(&unrelated_link).await, 302);
        assert_eq!(
            acme.patch(&path_of(&link), json!({"enabled": true})).await.status,
            patch_status,
            "{stop}"
        );
        assert_eq!(Server::on(&backend).status_of(&link).await, 410, "a new node ignores {stop}");
        server.admin(&[undo, subject]);
        wait_for_status(&link, 302).await;
    }

    server.admin(&["ban", link["short_url"].as_str().unwrap()]);
    acme.delete(&path_of(&link)).await.expect(204);
    for code in ["sale", "Sale"] {
        acme.try_link(json!({"domain": "go.acme.example", "code": code})).await.expect(409);
    }
    assert_eq!(server.status_of(&link).await, 410);

    acme.delete("/domains/go.acme.example").await.expect(204);
    acme.add_domain("go.acme.example").await;
    acme.try_link(fields.clone()).await.expect(409);
    assert_eq!(server.admin(&["list-bans"])[0]["short_url"], link["short_url"]);
    server.admin(&["unban", "go.acme.example/sale"]);
    assert_eq!(server.admin(&["list-bans"]), json!([]));
    acme.link(fields).await;
}

#[tokio::test]
async fn the_operator_sees_a_links_workspace_and_a_wrong_host_bans_nothing() {
    let server = Server::start(&[("BASE_URL", "")]);
    let variants = json!([{"url": "https://bad.example/", "weight": 1}]);
    let link = server
        .tenant("acme")
        .await
        .link(json!({"code": "sale", "domain": "acme.localhost", "variants": variants}))
        .await;
    let shown = server.admin(&["show-link", link["short_url"].as_str().unwrap()]);
    assert_eq!(
        [&shown["workspace"], &shown["destinations"]],
        [&json!("acme"), &json!(["https://example.com/", "https://bad.example/"])]
    );
    let preview = server.visit_link(&link, "+").reply().await.text;
    assert!(preview.contains("bad.example") && !preview.contains("example.com"), "{preview}");

    server.shorten_with_code("sale", FALLBACK).await;
    assert!(server.try_admin(&["ban", "https://other.example/sale"]).unwrap_err().contains("other.example"));
    server.visit("sale").await.expect(302);
    assert_eq!(server.admin(&["ban", "/sale"])["workspace"], Value::Null);
}

#[tokio::test]
async fn a_block_covers_every_kind_of_destination() {
    let server = Server::start(&[]);
    let acme = server.tenant("acme").await;
    let bad = "https://a.b.Böse.example.:8443/x";
    let link_fields = [
        json!({"url": bad, "enabled": false, "fallback_url": FALLBACK}),
        json!({"enabled": false, "fallback_url": bad}),
        json!({"variants": [{"url": bad, "weight": 1}]}),
        json!({"rules": [{"url": bad, "language": "de"}]}),
    ];
    let mut links = Vec::new();
    for fields in &link_fields {
        links.push(acme.link(fields.clone()).await);
    }
    let anonymous = server.code_for(bad).await;
    acme.patch("/domains/acme.sho.example", json!({"root_url": bad})).await.expect(200);

    server.admin(&["block", "https://böse.example/report"]);
    eventually(async || server.visit(&anonymous).await.status, 410).await;
    server.get(API, &format!("/burst/{anonymous}")).reply().await.expect(410);
    server.get(&acme.own_host(), "/").reply().await.expect(410);
    assert!(server.shorten(json!({"long_url": bad})).await.expect(400).header("X-Error").contains("blocked"));
    for (fields, link) in link_fields.into_iter().zip(&links) {
        server.visit_link(link, "").header("Accept-Language", "de").reply().await.expect(410);
        acme.try_link(fields).await.expect_problem(422, "invalid", "blocked");
    }
    assert_eq!(server.admin(&["list-blocks"])[0]["host"], "xn--bse-sna.example");
}

#[tokio::test]
async fn a_banned_ufus_link_keeps_its_clicks_and_is_not_reused_for_its_url() {
    let backend = Backend::redis();
    backend.write("", include_str!("../../samples/ufus.redis")).await;
    let server = Server::on(&backend);
    server.admin(&["ban", "https://sho.example/8fQz"]);
    server.visit("8fQz").await.expect(410);
    assert_ne!(server.code_for("https://example.com/straße?a[]=1+2#top").await, "8fQz");

    server.admin(&["unban", "https://sho.example/8fQz"]);
    eventually(async || server.visit("8fQz").await.status, 302).await;
    eventually(async || server.clicks("8fQz").await, Some(42)).await;
}
