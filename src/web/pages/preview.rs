//! `/<code>+` shows where a link leads.

use actix_web::{HttpRequest, HttpResponse};
use askama::Template;

use super::{Facts, render};
use crate::{
    error::Error,
    model::{Code, DomainId, Origin},
    web::{State, client},
};

#[derive(Template)]
#[template(path = "preview.html")]
struct Preview<'a> {
    root: Origin,
    code: &'a Code,
    /// As the browser gets it, so that a look-alike host shows as punycode.
    location: &'a str,
    facts: Facts,
}

pub(in crate::web) async fn preview(
    request: &HttpRequest,
    state: &State,
    path: &str,
) -> Result<HttpResponse, Error> {
    let link = state.links.find(DomainId::ROOT, path).await?;
    let location = String::from_utf8_lossy(link.location()?);
    // The page is still of use without the count, when the store is away.
    let clicks = state.links.inspect(path).await.ok().map(|link| link.clicks);
    let page = Preview {
        root: client::root(request, state),
        code: &link.target.key.code,
        location: &location,
        facts: Facts { clicks, expires_at: link.expires_at },
    };
    Ok(render(HttpResponse::Ok(), &page))
}
