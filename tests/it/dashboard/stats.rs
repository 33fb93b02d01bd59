//! The stats page.

use crate::support::{
    between, eventually,
    server::{SendRequest, Server},
};

#[tokio::test]
async fn a_time_zone_in_the_query_is_kept_in_links_or_rejected_with_a_message() {
    let server = Server::start(&[]);
    let (_, owner) = server.acme().await;
    let page = owner.page("/app/w/acme/stats?tz=Asia/Tokyo").await;
    assert!(
        page.contains("range=7d&#38;tz=Asia%2FTokyo") && page.contains(r#"name="tz" value="Asia/Tokyo""#)
    );
    let rejected = owner.get("/app/w/acme/stats?tz=Mars/X").await;
    rejected.expect_page(422, "must be an IANA time zone");
    assert!(!rejected.text.contains("tz=Mars"));
}

#[tokio::test]
async fn a_referrer_named_qr_is_not_listed_as_a_qr_code() {
    let server = Server::start(&[]);
    let (acme, owner) = server.acme().await;
    let link = acme.link(serde_json::json!({})).await;
    server.visit_link(&link, "").header("Referer", "http://qr/").reply().await.expect(302);
    let page = async || owner.page("/app/w/acme/stats").await;
    eventually(async || page().await.contains("Referrers"), true).await;
    assert!(between(&page().await, "Referrers", "</section>").contains(">qr<"));
}
