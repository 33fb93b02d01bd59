//! A/B tests: their section of the link form, and their results on the stats page.

use serde_json::{Value, json};

use super::links::{NEW_LINK_PATH, assert_shows, save, submit};
use crate::support::{dashboard_client::page_of, eventually, server::Server};

const A: &str = "https://example.com/a";
const B: &str = "https://example.com/b";
const C: &str = "https://example.com/c";
const D: &str = "https://example.com/d";

/// A summary such as `a A=a B=b`: the destination, and then each variant's name and URL.
fn outline(link: &Value) -> String {
    let variants = link["variants"].as_array().unwrap().iter();
    let variants: Vec<_> =
        variants.map(|variant| format!(" {}={}", variant["name"], variant["url"])).collect();
    format!("{}{}", link["url"], variants.concat()).replace("https://example.com/", "").replace('"', "")
}

#[tokio::test]
async fn the_first_variant_still_uses_the_destination_after_the_form_was_rejected() {
    let server = Server::start(&[]);
    let (acme, owner) = server.acme().await;
    let page = owner.page(NEW_LINK_PATH).await;
    submit(&owner, NEW_LINK_PATH, &page, &[("url", A), ("variants[0].url", B)])
        .await
        .expect_page(422, "needs a second variant");
    let typed = [("url", D), ("variants[1].url", B), ("variants[2].url", C), ("code", "two words")];
    let page = submit(&owner, NEW_LINK_PATH, &page, &typed).await.expect(422).text;
    assert_shows(&page, &[("variants[0].url", "")]);
    submit(&owner, NEW_LINK_PATH, &page, &[("url", A), ("code", "sale")]).await.expect(303);
    assert_eq!(outline(&acme.get("/links").await.json()["data"][0]), "a A=a B=b C=c");
}

#[tokio::test]
async fn editing_the_rows_adds_and_removes_variants_or_ends_the_test() {
    let server = Server::start(&[]);
    let (acme, owner) = server.acme().await;
    let two = [("A", A), ("B", B)];
    let three = [("A", A), ("B", B), ("C", C)];
    let without_destination = [("A", C), ("B", B)];
    let same_name = [("X", A), ("X", B)];
    for (variants, typed, expected) in [
        (&two[..], ("url", D), "d A=d B=b"),
        (&two, ("variants[1].url", ""), "a"),
        (&two, ("variants[0].weight", "0"), "b"),
        (&two, ("variants[1].name", ""), "a A=a B=b"),
        (&two, ("variants[2].url", D), "a A=a B=b C=d"),
        (&three, ("variants[0].weight", "0"), "a B=b C=c"),
        (&three, ("variants[1].url", ""), "a A=a C=c"),
        (&three, ("variants_keep", "0"), "a"),
        (&three, ("variants_keep", "2"), "c"),
        (&without_destination, ("variants[0].url", ""), "a A=a B=b"),
        (&without_destination, ("variants[1].url", ""), "c"),
        (&same_name, ("title", "Sale"), "a X=a X=b"),
        (&[("B", B)], ("title", "Sale"), "a B=b"),
        (&[("B", B)], ("url", D), "d"),
    ] {
        let variants = variants.iter().map(|(name, url)| json!({"name": name, "url": url, "weight": 1}));
        let link = acme.link(json!({"url": A, "variants": Vec::from_iter(variants)})).await;
        let saved = save(&acme, &owner, &(page_of(&link) + "/edit"), &[typed]).await;
        assert_eq!(outline(&saved), expected, "{typed:?} on {}", outline(&link));
    }
}

#[tokio::test]
async fn a_click_is_listed_once_and_stays_with_its_variant_when_utm_parameters_are_added() {
    let server = Server::start(&[]);
    let (acme, owner) = server.acme().await;
    let long = |end: &str| format!("{A}/{}{end}", "x".repeat(200));
    for (name, urls, tiles) in [
        (None, [A.to_owned(), B.to_owned()], 2),
        (None, [long("1"), long("2")], 1),
        (Some("Same"), [A.to_owned(), B.to_owned()], 1),
    ] {
        let variants = urls.map(|url| json!({"name": name, "url": url, "weight": 1}));
        let link = acme.link(json!({"variants": variants})).await;
        server.status_of(&link).await;
        let tiles_and_clicks = async || {
            let page = owner.page(&page_of(&link)).await;
            [r#"class="variant-result""#, r#"<b class="figure">1<"#].map(|html| page.matches(html).count())
        };
        eventually(&tiles_and_clicks, [tiles, 1]).await;
        if tiles == 2 {
            save(&acme, &owner, &(page_of(&link) + "/edit"), &[("utm_source", "news")]).await;
            assert_eq!(tiles_and_clicks().await, [2, 1]);
        }
    }
}
