//! Routes for load balancers and proxies, on every host that is not a tenant's.

use actix_web::{
    HttpRequest,
    web::{Data, Query, ServiceConfig},
};
use serde::Deserialize;

use super::metrics;
use crate::{
    error::Error,
    web::{
        State,
        api::{self, Answer},
    },
};

#[derive(utoipa::OpenApi)]
#[openapi(paths(check_health, check_store, check_host, metrics::show_metrics))]
pub(crate) struct Doc;

pub(crate) fn routes(routes: &mut ServiceConfig) {
    routes
        .service(api::get("/healthz", check_health))
        .service(api::get("/readyz", check_store))
        .service(api::get("/metrics", metrics::show_metrics))
        .service(api::get("/v1/tls-check", check_host));
}

/// Whether the process serves
#[utoipa::path(get, path = "/healthz", tag = "Operator", responses((status = 200, description = "It does")))]
async fn check_health() -> Answer {
    api::ok(())
}

/// Whether the store answers
#[utoipa::path(get, path = "/readyz", tag = "Operator", responses(
    (status = 200, description = "It does"),
    (status = 503, description = "It does not"),
))]
async fn check_store(state: Data<State>) -> Answer {
    state.store.check().await.map_err(Error::Store)?;
    api::ok(())
}

#[derive(Deserialize)]
struct HostQuery {
    domain: String,
}

/// Whether a host is served
///
/// Caddy asks this before it gets a certificate for a host.
#[utoipa::path(get, path = "/v1/tls-check", tag = "Operator", params(("domain" = String, Query)), responses(
    (status = 200, description = "It is"),
    (status = 404, description = "It is not"),
))]
async fn check_host(request: HttpRequest, state: Data<State>) -> Answer {
    let query = Query::<HostQuery>::from_query(request.query_string());
    query.ok().and_then(|query| state.directory.known_site(&query.domain)).ok_or(Error::NoSuchRoute)?;
    api::ok(())
}
