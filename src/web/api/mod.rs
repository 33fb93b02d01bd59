//! The JSON API's routes, and the shape of its answers.

mod caller;
mod document;
mod domains;
mod files;
mod links;
mod maps;
mod open;
mod problem;
mod stats;
mod workspace;

use std::future::ready;

use actix_web::{
    FromRequest, Handler, HttpResponse, Resource, ResponseError,
    dev::HttpServiceFactory,
    guard,
    http::{
        Method, StatusCode,
        header::{
            ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS, ACCESS_CONTROL_ALLOW_ORIGIN,
            ACCESS_CONTROL_EXPOSE_HEADERS, ACCESS_CONTROL_MAX_AGE, CACHE_CONTROL,
        },
    },
    middleware::DefaultHeaders,
    web::{self, ServiceConfig},
};
use serde::Serialize;

use super::http::status;
use crate::error::Error;

pub(super) type Answer = Result<HttpResponse, Refusal>;

/// On the root, `/shorten` is the route that the page of ufus called.
pub(super) fn routes_on_root(routes: &mut ServiceConfig) {
    routes.service(version_1()).service(for_any_origin(post("/shorten", open::shorten_for_page)));
}

pub(super) fn routes_on_api_host(routes: &mut ServiceConfig) {
    routes
        .service(version_1())
        .service(for_any_origin(post("/shorten", open::shorten_either_way)))
        .configure(burst_routes)
        .default_service(web::to(no_such_route));
}

fn version_1() -> impl HttpServiceFactory {
    web::scope("/v1")
        .service(for_any_origin(post("/shorten", open::shorten)))
        .configure(burst_routes)
        .service(for_any_origin(get("/openapi.json", document::show_document)))
        .configure(document::workspace_routes)
        .default_service(web::to(async || Err::<HttpResponse, _>(problem::Problem::from(Error::NoSuchRoute))))
}

fn burst_routes(routes: &mut ServiceConfig) {
    routes
        .service(for_any_origin(post("/burst", open::burst_from_body)))
        .service(for_any_origin(get("/burst/{hash:.*}", open::burst_from_path)));
}

async fn no_such_route() -> Answer {
    Err(Error::NoSuchRoute.into())
}

pub(super) fn get<A: FromRequest + 'static>(
    path: &str,
    handler: impl Handler<A, Output = Answer>,
) -> Resource {
    resource(path, "GET, HEAD")
        .route(web::route().guard(guard::Any(guard::Get()).or(guard::Head())).to(handler))
}

pub(super) fn post<A: FromRequest + 'static>(
    path: &str,
    handler: impl Handler<A, Output = Answer>,
) -> Resource {
    resource(path, "POST").route(web::post().to(handler))
}

/// Also matches with a trailing slash, as the routes of ufus did.
fn resource(path: &str, allowed: &'static str) -> Resource {
    web::resource([path.to_owned(), format!("{path}/")])
        .default_service(web::to(move || ready(Answer::Err(Error::WrongMethod { allowed }.into()))))
}

/// These routes take no credentials, so any page may call them and read the answer.
fn for_any_origin(resource: Resource) -> impl HttpServiceFactory {
    let preflight = async || {
        HttpResponse::NoContent()
            .insert_header((ACCESS_CONTROL_ALLOW_METHODS, "GET, POST"))
            .insert_header((ACCESS_CONTROL_ALLOW_HEADERS, "Content-Type, *"))
            .insert_header((ACCESS_CONTROL_MAX_AGE, "86400"))
            .finish()
    };
    let headers = DefaultHeaders::new()
        .add((ACCESS_CONTROL_ALLOW_ORIGIN, "*"))
        .add((ACCESS_CONTROL_EXPOSE_HEADERS, "X-Error, Retry-After"));
    resource.route(web::method(Method::OPTIONS).to(preflight)).wrap(headers)
}

/// Every answer of ufus repeats its status.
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

pub(super) fn ok(fields: impl Serialize) -> Answer {
    Ok(HttpResponse::Ok()
        .insert_header((CACHE_CONTROL, "no-store"))
        .json(Envelope::new(StatusCode::OK, fields)))
}

/// An error in the format of ufus. Its body has no room for the reason, which goes in a header.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub(crate) struct Refusal(#[from] Error);

impl ResponseError for Refusal {
    fn status_code(&self) -> StatusCode {
        status::of(&self.0)
    }

    fn error_response(&self) -> HttpResponse {
        let reason = self.0.to_string().replace(|character| !matches!(character, ' '..='~'), "?");
        status::refuse(&self.0).insert_header(("X-Error", reason)).json(Envelope::new(self.status_code(), ()))
    }
}
