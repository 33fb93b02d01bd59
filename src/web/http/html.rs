//! How a page is sent, and the pages that know nobody's account.

use std::sync::LazyLock;

use actix_web::{
    HttpResponse, HttpResponseBuilder,
    http::header::{
        CACHE_CONTROL, CONTENT_SECURITY_POLICY, ContentType, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
    },
    web::{self, ServiceConfig},
};
use askama::Template;
use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use sha2::{Digest, Sha256};

use crate::web::site::assets::BASE_CSS;

/// The base style is inline, allowed by its hash, so that a page needs no other path on its host.
/// There is no `form-action`: browsers apply it to the redirect that follows a link's password.
static POLICY: LazyLock<String> = LazyLock::new(|| {
    format!(
        "default-src 'none'; style-src 'self' 'sha256-{}'; script-src 'self'; img-src 'self' data:; \
         connect-src 'self'; base-uri 'none'; frame-ancestors 'none'",
        BASE64_STANDARD.encode(Sha256::digest(BASE_CSS))
    )
});

#[derive(Template)]
#[template(path = "site/api.html")]
struct ApiReference;

pub(crate) fn routes(routes: &mut ServiceConfig) {
    routes.route("/app/api", web::get().to(async || render(HttpResponse::Ok(), &ApiReference)));
}

pub(crate) fn render(mut response: HttpResponseBuilder, page: &impl Template) -> HttpResponse {
    match page.render() {
        Ok(html) => response
            .content_type(ContentType::html())
            .insert_header((CACHE_CONTROL, "no-store"))
            .insert_header((CONTENT_SECURITY_POLICY, POLICY.as_str()))
            .insert_header((REFERRER_POLICY, "same-origin"))
            .insert_header((X_CONTENT_TYPE_OPTIONS, "nosniff"))
            .body(html),
        Err(error) => {
            log::error!(cause:% = error; "a page could not be rendered");
            HttpResponse::InternalServerError().finish()
        }
    }
}

/// The line of facts under a link.
#[derive(Template)]
#[template(path = "parts/facts.html")]
pub(crate) struct Facts {
    pub clicks: Option<u64>,
    pub expires_at: Option<Timestamp>,
}
