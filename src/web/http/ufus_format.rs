//! Routes and JSON responses in the format of ufus, the shortener that Waypost replaces.
//!
//! The anonymous API and the routes in `ops` use this format. The workspace API does not.

use std::future::ready;

use actix_web::{
    FromRequest, Handler, HttpResponse, Resource, ResponseError, guard,
    http::{StatusCode, header::CACHE_CONTROL},
    web,
};
use serde::Serialize;

use super::status;
use crate::error::Error;

pub type UfusResult = Result<HttpResponse, UfusError>;

pub fn get<Args: FromRequest + 'static>(
    path: &str,
    handler: impl Handler<Args, Output = UfusResult>,
) -> Resource {
    let get_or_head = guard::Any(guard::Get()).or(guard::Head());
    resource(path, "GET, HEAD").route(web::route().guard(get_or_head).to(handler))
}

pub fn post<Args: FromRequest + 'static>(
    path: &str,
    handler: impl Handler<Args, Output = UfusResult>,
) -> Resource {
    resource(path, "POST").route(web::post().to(handler))
}

/// The resource also matches with a trailing slash, as the routes of ufus did.
fn resource(path: &str, allowed: &'static str) -> Resource {
    let wrong_method = move || ready(UfusResult::Err(Error::WrongMethod { allowed }.into()));
    web::resource([path.to_owned(), format!("{path}/")]).default_service(web::to(wrong_method))
}

/// A response body. ufus repeats the HTTP status in each one.
#[derive(Serialize)]
struct Envelope<T> {
    #[serde(flatten)]
    fields: T,
    status: u16,
    #[serde(rename = "statusText")]
    status_text: &'static str,
}

impl<T> Envelope<T> {
    fn new(status: StatusCode, fields: T) -> Self {
        Self { fields, status: status.as_u16(), status_text: status.canonical_reason().unwrap_or_default() }
    }
}

pub fn ok(fields: impl Serialize) -> UfusResult {
    Ok(HttpResponse::Ok()
        .insert_header((CACHE_CONTROL, "no-store"))
        .json(Envelope::new(StatusCode::OK, fields)))
}

/// An error response. The body has no field for the reason, so the reason goes in the header `X-Error`.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct UfusError(#[from] Error);

impl ResponseError for UfusError {
    fn status_code(&self) -> StatusCode {
        status::of(&self.0)
    }

    fn error_response(&self) -> HttpResponse {
        // Clients can be relied on to read only printable ASCII in a header.
        let reason = self.0.to_string().replace(|character| !matches!(character, ' '..='~'), "?");
        status::error_response(&self.0)
            .insert_header(("X-Error", reason))
            .json(Envelope::new(self.status_code(), ()))
    }
}
