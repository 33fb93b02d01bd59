//! The page that a visitor gets in place of a redirect.

use actix_web::{HttpResponse, http::StatusCode};
use askama::Template;

use super::render;
use crate::{error::Error, web::status};

#[derive(Template)]
#[template(path = "notice.html")]
struct Notice<'a> {
    status: StatusCode,
    title: &'a str,
    advice: &'a str,
    links_home: bool,
}

pub(in crate::web) fn notice(error: &Error) -> HttpResponse {
    let reason = error.to_string();
    let (title, advice) = match error {
        Error::NoSuchLink => (
            "This link does not exist",
            "Check the address for a typing mistake. Capital letters can matter.",
        ),
        Error::NoSuchRoute => ("Page not found", reason.as_str()),
        Error::Expired => (
            "This link has expired",
            "It was made to last a limited time. Ask whoever shared it for a new one.",
        ),
        Error::Unopenable => ("This link no longer works", reason.as_str()),
        Error::Store(_) => (
            "Back in a moment",
            "We cannot look up this link right now. It is not lost: try again in a few seconds.",
        ),
        _ => ("That did not work", reason.as_str()),
    };
    let links_home = !matches!(error, Error::Store(_));
    render(status::refuse(error), &Notice { status: status::of(error), title, advice, links_home })
}

pub(in crate::web) fn unknown_host() -> HttpResponse {
    let page = Notice {
        status: StatusCode::NOT_FOUND,
        title: "Nothing is served on this host",
        advice: "If you run this service, open the address in BASE_URL, or add this host to ROOT_ALIASES.",
        links_home: false,
    };
    render(HttpResponse::build(page.status), &page)
}
