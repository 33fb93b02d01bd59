//! How a link's options change what a visitor gets.

use std::fs;

use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::{
    support::user_agents::{CHAT_PREVIEW, CHROME, IPHONE},
    support::{
        api_client::path_of,
        backend::Backend,
        eventually,
        server::{ROOT, Reply, SendRequest, Server},
    },
};

on_every_store!(a_cap_is_exact_across_nodes_and_bots_do_not_use_it);

const URL: &str = "https://hidden.example/";
const FALLBACK: &str = "https://example.com/over";
const PAST: &str = "2020-01-01T00:00:00Z";
const FUTURE: &str = "2999-01-01T00:00:00Z";

async fn a_cap_is_exact_across_nodes_and_bots_do_not_use_it(backend: Backend) {
    let nodes = [Server::on(&backend), Server::on(&backend)];
    let acme = nodes[0].tenant("acme").await;
    let link = acme.link(json!({"url": URL, "code": "few", "max_clicks": 10})).await;
    let statuses_for_non_clicks = async || {
        let requests = [
            nodes[0].visit_link(&link, "").header("User-Agent", CHAT_PREVIEW),
            nodes[0].request(Method::HEAD, ROOT, "/few"),
            nodes[0].visit_link(&link, "+"),
        ];
        let replies = join_all(requests.map(SendRequest::reply)).await;
        assert!(!format!("{replies:?}").contains("hidden.example"));
        replies.iter().map(|reply| reply.status).collect::<Vec<_>>()
    };
    assert_eq!(statuses_for_non_clicks().await, [200; 3]);
    nodes[0].visit_link(&link, "").header("Sec-Purpose", "prefetch").reply().await.expect(503);

    let statuses = join_all((0..40).map(|n| nodes[n % 2].status_of(&link))).await;
    assert_eq!([302, 410].map(|status| statuses.iter().filter(|seen| **seen == status).count()), [10, 30]);
    assert_eq!(statuses_for_non_clicks().await, [410; 3]);
    let counts = async || {
        let link = acme.get(&path_of(&link)).await.json();
        json!([link["clicks"], link["bot_clicks"]])
    };
    eventually(counts, json!([10, 1])).await;

    acme.patch(&path_of(&link), json!({"max_clicks": 11, "fallback_url": FALLBACK})).await.expect(200);
    for location in [URL, FALLBACK] {
        assert_eq!(nodes[0].visit("few").await.redirect(), (302, location));
    }
}

#[tokio::test]
async fn a_links_dates_and_settings_decide_its_status_and_caching() {
    let server = Server::start(&[]);
    let acme = server.tenant("acme").await;
    let variants = json!([{"url": URL, "weight": 1}]);
    for (mut fields, status, location, cache) in [
        (json!({"starts_at": FUTURE, "fallback_url": FALLBACK}), 404, "", "no-store"),
        (json!({"expires_at": PAST}), 410, "", "no-store"),
        (json!({"enabled": false}), 410, "", "no-store"),
        (
            json!({"expires_at": PAST, "fallback_url": FALLBACK, "redirect_status": 301}),
            302,
            FALLBACK,
            "no-store",
        ),
        (json!({"enabled": false, "fallback_url": FALLBACK, "password": "p"}), 302, FALLBACK, "no-store"),
        (json!({"redirect_status": 307}), 307, URL, "no-store"),
        (json!({"redirect_status": 301}), 301, URL, "public, max-age=300"),
        (json!({"redirect_status": 308}), 308, URL, "public, max-age=300"),
        (json!({"redirect_status": 301, "starts_at": PAST}), 301, URL, "no-store"),
        (json!({"redirect_status": 301, "expires_in": 600}), 301, URL, "no-store"),
        (json!({"redirect_status": 301, "max_clicks": 5}), 301, URL, "no-store"),
        (json!({"redirect_status": 301, "variants": variants}), 301, URL, "no-store"),
    ] {
        fields["url"] = json!(URL);
        let link = acme.link(fields.clone()).await;
        for _uncached_then_cached in 0..2 {
            let reply = server.visit_link(&link, "").reply().await;
            assert_eq!(
                (reply.redirect(), reply.header("Cache-Control")),
                ((status, location), cache),
                "{fields}"
            );
        }
        let shows_destination = location == URL && fields["max_clicks"].is_null();
        assert_eq!(
            server.visit_link(&link, "+").reply().await.text.contains(URL),
            shows_destination,
            "{fields}"
        );
    }
    acme.link(json!({"code": "hook", "redirect_status": 307})).await;
    server.post(ROOT, "/hook").body("anything").reply().await.expect(307);
}

#[tokio::test]
async fn people_and_bots_are_counted_separately() {
    let server = Server::start(&[]);
    let acme = server.tenant("acme").await;
    let link = acme.link(json!({})).await;
    server.shorten_with_code("anon", URL).await;
    for agent in [CHAT_PREVIEW, CHROME, "curl/8.5.0"] {
        server.visit_link(&link, "").header("User-Agent", agent).reply().await.expect(302);
        server.get(ROOT, "/anon").header("User-Agent", agent).reply().await.expect(302);
    }
    let counts = async || {
        let link = acme.get(&path_of(&link)).await.json();
        json!([
            link["clicks"],
            link["bot_clicks"],
            link["last_clicked_at"].is_string(),
            server.clicks("anon").await
        ])
    };
    eventually(counts, json!([2, 1, true, 2])).await;
}

#[tokio::test]
async fn the_query_is_forwarded_unless_the_link_turns_that_off() {
    let server = Server::start(&[]);
    let acme = server.tenant("acme").await;
    for (fields, location) in [
        (json!({}), "https://example.com/?a=1"),
        (json!({"forward_query": false}), "https://example.com/"),
        (json!({"enabled": false, "fallback_url": FALLBACK}), "https://example.com/over?a=1"),
        (json!({"variants": [{"url": URL, "weight": 1}]}), "https://hidden.example/?a=1"),
    ] {
        assert_eq!(
            server.visit_link(&acme.link(fields).await, "?qr&a=1").reply().await.header("Location"),
            location
        );
    }
}

#[tokio::test]
async fn only_wrong_guesses_at_a_password_are_limited() {
    let server = Server::start(&[("TRUSTED_PROXY_HOPS", "1")]);
    let acme = server.tenant("acme").await;
    let link =
        acme.link(json!({"url": URL, "code": "plans", "password": "open sesame", "max_clicks": 13})).await;
    assert!(link["has_password"] == true && !link.to_string().contains("argon"));
    let guess = |password: &str, from: &str| {
        server.post(ROOT, "/plans").header("X-Forwarded-For", from).form(&[("password", password)]).reply()
    };
    let hides_destination = |reply: &Reply| !format!("{reply:?}").contains("hidden.example");

    assert!(
        hides_destination(&server.visit("plans?password=open+sesame").await.expect(200))
            && hides_destination(&server.visit("plans+").await)
    );
    for reply in join_all((0..12).map(|_| guess("open sesame", "203.0.113.1"))).await {
        assert_eq!((reply.redirect(), reply.header("Cache-Control")), ((303, URL), "no-store"));
    }
    let wrong = join_all((0..30).map(|_| guess("wrong", "203.0.113.1"))).await;
    assert!(wrong.iter().all(|reply| hides_destination(reply) && [403, 429].contains(&reply.status)));
    assert!((10..=12).contains(&wrong.iter().filter(|reply| reply.status == 403).count()));
    assert_ne!(guess("open sesame", "203.0.113.1").await.expect(429).header("Retry-After"), "");

    server.post(ROOT, "/plans").reply().await.expect(403);
    guess("open sesame", "203.0.113.2").await.expect(303);
    guess("open sesame", "203.0.113.2").await.expect(410);
    acme.patch(&path_of(&link), json!({"password": null, "max_clicks": null})).await.expect(200);
    server.visit("plans").await.expect(302);
}

/// A minimal MaxMind database. The lower half of the IPv4 addresses is in Austria, and the rest is unknown.
fn geoip_database() -> NamedTempFile {
    let text = |text: &str| [&[0x40 | text.len() as u8], text.as_bytes()].concat();
    let map = |pairs: &[(&str, Vec<u8>)]| {
        pairs.iter().fold(vec![0xe0 | pairs.len() as u8], |bytes, (key, value)| {
            [bytes, text(key), value.clone()].concat()
        })
    };
    let uint16 = |number: u8| vec![0xa1, number];
    let metadata = map(&[
        ("node_count", vec![0xc1, 1]),
        ("record_size", uint16(24)),
        ("ip_version", uint16(4)),
        ("database_type", text("Test-Country")),
        ("languages", vec![0, 4]),
        ("binary_format_major_version", uint16(2)),
        ("binary_format_minor_version", uint16(0)),
        ("build_epoch", vec![1, 2, 1]),
        ("description", map(&[])),
    ]);
    let tree = [0, 0, 17, 0, 0, 1];
    let record = map(&[("country", map(&[("iso_code", text("AT"))]))]);
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, [&tree[..], &[0; 16], &record, b"\xab\xcd\xefMaxMind.com", &metadata].concat()).unwrap();
    file
}

#[tokio::test]
async fn the_first_rule_whose_conditions_all_match_wins() {
    let database = geoip_database();
    let server = Server::start(&[
        ("COUNTRY_HEADER", "CF-IPCountry"),
        ("GEOIP_DB", database.path().to_str().unwrap()),
        ("TRUSTED_PROXY_HOPS", "1"),
    ]);
    let url_for = |name: &str| format!("https://example.com/{name}");
    let rules = json!([
        {"os": "ios", "url": url_for("ios")},
        {"country": "CH", "language": "de", "url": url_for("swiss-german")},
        {"language": "pt-BR", "url": url_for("brazilian")},
        {"country": "AT", "url": url_for("austria")},
    ]);
    let link = server.tenant("acme").await.link(json!({"url": url_for("else"), "rules": rules})).await;
    let unlocated_address = "203.0.113.1";
    let austrian_address = "10.0.0.1";
    for (agent, country, language, address, name) in [
        (IPHONE, "CH", "de", unlocated_address, "ios"),
        (CHROME, "ch", "DE-ch, fr;q=0.5", austrian_address, "swiss-german"),
        (CHROME, "CH", "fr, de;q=0.9", unlocated_address, "else"),
        (CHROME, "CH", "den", unlocated_address, "else"),
        (CHROME, "", "pt-br", unlocated_address, "brazilian"),
        (CHROME, "", "pt", unlocated_address, "else"),
        (CHROME, "XX", "", austrian_address, "austria"),
        (CHROME, "", "", "2001:db8::1", "else"),
    ] {
        let headers = [
            ("User-Agent", agent),
            ("CF-IPCountry", country),
            ("Accept-Language", language),
            ("X-Forwarded-For", address),
        ];
        let request = headers
            .into_iter()
            .fold(server.visit_link(&link, ""), |request, (name, value)| request.header(name, value));
        assert_eq!(request.reply().await.header("Location"), url_for(name), "{headers:?}");
    }
    assert!(Server::startup_error(&[("GEOIP_DB", "/dev/null")]).contains("GEOIP_DB"));
}

#[tokio::test]
async fn variants_split_by_weight_and_keep_their_visitors_on_every_node() {
    let backend = Backend::sqlite();
    let nodes = [0, 1].map(|_| Server::on_with(&backend, &[("TRUSTED_PROXY_HOPS", "1")]));
    let variants = json!([{"url": URL, "weight": 3}, {"url": FALLBACK, "weight": 1}]);
    let link: Value = nodes[0].tenant("acme").await.link(json!({"variants": variants})).await;
    let mut seen = [Vec::new(), Vec::new()];
    for (node, locations) in nodes.iter().zip(&mut seen) {
        for n in 0..400 {
            let visit = node.visit_link(&link, "").header("X-Forwarded-For", format!("2001:db8::{n}"));
            locations.push(visit.reply().await.header("Location").to_owned());
        }
    }
    assert_eq!(seen[0], seen[1]);
    // About 100 visits are expected. The range is over five standard deviations wide on each side.
    let visits_to_lighter_variant = seen[0].iter().filter(|location| *location == FALLBACK).count();
    assert!((55..=145).contains(&visits_to_lighter_variant), "{visits_to_lighter_variant}");
}
