//! The page of the stats.

use crate::support::{
    between, eventually,
    server::{Ask, Server},
};

#[tokio::test]
async fn a_zone_in_the_address_is_kept_or_refused_in_words() {
    let server = Server::start(&[]);
    let (_, owner) = server.acme().await;
    let page = owner.page("/app/w/acme/stats?tz=Asia/Tokyo").await;
    assert!(
        page.contains("range=7d&#38;tz=Asia%2FTokyo") && page.contains(r#"name="tz" value="Asia/Tokyo""#)
    );
    let refused = owner.get("/app/w/acme/stats?tz=Mars/X").await;
    refused.expect_page(422, "must be an IANA time zone");
    assert!(!refused.text.contains("tz=Mars"));
}

#[tokio::test]
async fn a_referrer_is_not_taken_for_a_source() {
    let server = Server::start(&[]);
    let (acme, owner) = server.acme().await;
    let link = acme.link(serde_json::json!({})).await;
    server.follow(&link, "").header("Referer", "http://qr/").reply().await.expect(302);
    let page = async || owner.page("/app/w/acme/stats").await;
    eventually(async || page().await.contains("Referrers"), true).await;
    assert!(between(&page().await, "Referrers", "</section>").contains(">qr<"));
}
