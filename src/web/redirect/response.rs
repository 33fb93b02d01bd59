//! Builds redirect responses, for short links and for URL maps.

use actix_web::{
    HttpResponse,
    http::{
        StatusCode,
        header::{CACHE_CONTROL, HeaderValue, LOCATION},
    },
    web::Bytes,
};

use super::pages;
use crate::{
    error::Error,
    model::{DomainId, RedirectStatus},
};

pub const NO_STORE: HeaderValue = HeaderValue::from_static("no-store");
/// Five minutes is long enough for a CDN to help, and short enough for a change or a ban to reach visitors.
const CACHE_BRIEFLY: HeaderValue = HeaderValue::from_static("public, max-age=300");

pub fn redirect(status: u16, location: Bytes, may_be_cached: bool) -> Result<HttpResponse, Error> {
    let status = StatusCode::from_u16(status).map_err(Error::internal)?;
    let location = HeaderValue::from_maybe_shared(location).map_err(|_| Error::UnusableDestination)?;
    let mut response = HttpResponse::new(status);
    let headers = response.headers_mut();
    headers.insert(LOCATION, location);
    headers.insert(CACHE_CONTROL, if may_be_cached { CACHE_BRIEFLY } else { NO_STORE });
    Ok(response)
}

/// Builds the response for a redirect in a URL map. Only a permanent redirect may be cached.
pub fn map_redirect(status: u16, location: Bytes, domain: DomainId) -> HttpResponse {
    let is_permanent = RedirectStatus::try_from(status).is_ok_and(RedirectStatus::is_permanent);
    redirect(status, location, is_permanent).unwrap_or_else(|error| pages::error_page(&error, domain))
}
