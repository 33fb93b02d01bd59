//! Routes for load balancers and proxies, on every host.

use actix_web::{
    HttpRequest,
    web::{Data, Query, ServiceConfig},
};
use serde::Deserialize;

use super::{
    State,
    api::{self, Answer},
};
use crate::error::Error;

pub(super) fn routes(routes: &mut ServiceConfig) {
    routes
        .service(api::get("/healthz", async || api::ok(())))
        .service(api::get("/readyz", check_store))
        .service(api::get("/v1/tls-check", check_host));
}

async fn check_store(state: Data<State>) -> Answer {
    state.feed.latest_change().await.map_err(Error::Store)?;
    api::ok(())
}

#[derive(Deserialize)]
struct HostQuery {
    domain: String,
}

/// Caddy asks this before it gets a certificate for a host.
async fn check_host(request: HttpRequest, state: Data<State>) -> Answer {
    let query = Query::<HostQuery>::from_query(request.query_string());
    query.ok().and_then(|query| state.links.sites().named(&query.domain)).ok_or(Error::NoSuchRoute)?;
    api::ok(())
}
