//! The one place where errors become statuses.

use actix_web::{
    HttpResponse, HttpResponseBuilder,
    http::{
        StatusCode,
        header::{ALLOW, CACHE_CONTROL, RETRY_AFTER},
    },
};

use crate::error::Error;

const SECONDS_AFTER_AN_OUTAGE: u64 = 5;

pub(super) fn of(error: &Error) -> StatusCode {
    match error {
        Error::Destination(_) | Error::Code(_) | Error::Lifetime(_) | Error::Malformed(_) => {
            StatusCode::BAD_REQUEST
        }
        Error::AnonymousLinksOff => StatusCode::FORBIDDEN,
        Error::NoSuchLink | Error::NoSuchRoute => StatusCode::NOT_FOUND,
        Error::WrongMethod { .. } => StatusCode::METHOD_NOT_ALLOWED,
        Error::CodeTaken => StatusCode::CONFLICT,
        Error::Expired | Error::Unopenable => StatusCode::GONE,
        Error::TooLarge { .. } => StatusCode::PAYLOAD_TOO_LARGE,
        Error::RateLimited { .. } => StatusCode::TOO_MANY_REQUESTS,
        Error::Store(_) => StatusCode::SERVICE_UNAVAILABLE,
    }
}

/// The status and headers of a refusal, whatever its body. A store's failure is logged here.
pub(super) fn refuse(error: &Error) -> HttpResponseBuilder {
    let mut response = HttpResponse::build(of(error));
    response.insert_header((CACHE_CONTROL, "no-store"));
    match error {
        Error::RateLimited { wait, .. } => _ = response.insert_header((RETRY_AFTER, wait.as_secs() + 1)),
        Error::WrongMethod { allowed } => _ = response.insert_header((ALLOW, *allowed)),
        Error::Store(cause) => {
            cause.report();
            response.insert_header((RETRY_AFTER, SECONDS_AFTER_AN_OUTAGE));
        }
        _ => {}
    }
    response
}
