//! The pages that a visitor gets in place of a redirect. They need no other path on their host.

use actix_web::{HttpResponse, http::StatusCode};
use askama::Template;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::{
    error::Error,
    model::{Code, DomainId, Origin},
    visits::Preview,
    web::http::{
        html::{Facts, render},
        status,
    },
};

#[derive(Template)]
#[template(path = "redirect/notice.html")]
struct Notice<'a> {
    status: StatusCode,
    title: &'a str,
    advice: &'a str,
    /// An address and what to call it.
    way_out: Option<(&'a str, &'a str)>,
}

#[derive(Template)]
#[template(path = "redirect/password.html")]
struct PasswordForm {
    problem: Option<String>,
}

#[derive(Template)]
#[template(path = "redirect/preview.html")]
struct PreviewPage<'a> {
    host: &'a str,
    code: &'a Code,
    /// As the browser gets it, so that a look-alike host shows as punycode.
    locations: Vec<&'a str>,
    facts: Facts,
    report_url: String,
}

pub(in crate::web) fn notice(error: &Error, domain: DomainId) -> HttpResponse {
    let reason = error.to_string();
    let (title, advice) = match error {
        Error::NoSuchLink => (
            "This link does not exist",
            "Check the address for a typing mistake. Capital letters can matter.",
        ),
        Error::NoSuchRoute => ("Page not found", reason.as_str()),
        Error::Removed => ("This page is gone", reason.as_str()),
        Error::OriginDown | Error::OriginTimeout => ("Back in a moment", reason.as_str()),
        Error::Expired => (
            "This link has expired",
            "It was made to last a limited time. Ask whoever shared it for a new one.",
        ),
        Error::Disabled | Error::UsedUp | Error::Stopped | Error::UnusableDestination => {
            ("This link no longer works", reason.as_str())
        }
        Error::Store(_) => (
            "Back in a moment",
            "We cannot look up this link right now. It is not lost: try again in a few seconds.",
        ),
        _ => ("That did not work", reason.as_str()),
    };
    // A tenant's host may have no home page.
    let way_out = (domain == DomainId::ROOT && !matches!(error, Error::Store(_)))
        .then_some(("/", "Go to the home page"));
    render(status::refuse(error), &Notice { status: status::of(error), title, advice, way_out })
}

/// For the dashboard, where there is no form to show it in.
pub(in crate::web) fn failure(error: &Error) -> HttpResponse {
    let title = match status::of(error) {
        StatusCode::NOT_FOUND => "Page not found",
        StatusCode::FORBIDDEN => "That is not allowed",
        StatusCode::GONE => "This link no longer works",
        _ => "That did not work",
    };
    let way_out = Some(("/app", "Go to the dashboard"));
    render(
        status::refuse(error),
        &Notice { status: status::of(error), title, advice: &error.to_string(), way_out },
    )
}

pub(in crate::web) fn unknown_host() -> HttpResponse {
    let advice = "If this is your domain, verify it in your workspace. If you run the service, open the address in BASE_URL.";
    plain_notice(StatusCode::NOT_FOUND, "Nothing is served on this host", advice)
}

pub(in crate::web) fn hidden_from_bot() -> HttpResponse {
    plain_notice(
        StatusCode::OK,
        "Open this link in a browser",
        "It allows a limited number of clicks, so previews and programs are not sent on.",
    )
}

fn plain_notice(status: StatusCode, title: &str, advice: &str) -> HttpResponse {
    render(HttpResponse::build(status), &Notice { status, title, advice, way_out: None })
}

/// With the refusal of the last try, if there was one.
pub(in crate::web) fn ask_password(refusal: Option<&Error>) -> HttpResponse {
    render(
        refusal.map_or_else(HttpResponse::Ok, status::refuse),
        &PasswordForm { problem: refusal.map(Error::to_string) },
    )
}

pub(in crate::web) fn preview(preview: &Preview, host: &str, root: &Origin) -> HttpResponse {
    let short_url = format!("{host}/{}", preview.link.target.key.code);
    let page = PreviewPage {
        report_url: format!("{root}/app/report?link={}", utf8_percent_encode(&short_url, NON_ALPHANUMERIC)),
        host,
        code: &preview.link.target.key.code,
        locations: preview.locations.iter().filter_map(|location| str::from_utf8(location).ok()).collect(),
        facts: Facts { clicks: preview.clicks, expires_at: preview.link.expires_at },
    };
    render(HttpResponse::Ok(), &page)
}
