//! Which routes each host has.

use actix_web::{
    HttpRequest, HttpResponse, Scope,
    guard::fn_guard,
    http::header::LOCATION,
    web::{self, Data, ServiceConfig},
};

use super::{State, api, assets, client, operator, pages, script_errors, visit};
use crate::{
    clicks::WorkerTally,
    error::Error,
    model::{Code, Site},
};

pub(super) fn routes(routes: &mut ServiceConfig, state: &Data<State>) {
    let on = |site: Site| -> Scope {
        let state = state.clone();
        web::scope("")
            .guard(fn_guard(move |request| state.links.sites().site(client::host(request.head())) == site))
    };
    routes
        .configure(operator::routes)
        .service(
            on(Site::Root)
                .configure(pages::routes)
                .configure(assets::routes)
                .configure(script_errors::routes)
                .configure(api::routes_on_root)
                .default_service(web::to(link_on_root)),
        )
        .service(on(Site::Api).configure(api::routes_on_api_host))
        .service(on(Site::Alias).configure(api::routes_on_root).default_service(web::to(link_on_alias)))
        .service(on(Site::Www).default_service(web::to(move_to_root)))
        .default_service(web::to(async || pages::unknown_host()));
}

async fn link_on_root(request: HttpRequest, state: Data<State>, tally: Data<WorkerTally>) -> HttpResponse {
    if Code::is_product_path(client::path(request.head())) {
        return pages::notice(&Error::NoSuchRoute);
    }
    visit::answer(&request, &state, &tally).await
}

async fn link_on_alias(request: HttpRequest, state: Data<State>, tally: Data<WorkerTally>) -> HttpResponse {
    if Code::is_product_path(client::path(request.head())) {
        return move_to_root(request, state).await;
    }
    visit::answer(&request, &state, &tally).await
}

async fn move_to_root(request: HttpRequest, state: Data<State>) -> HttpResponse {
    let mut location = format!("{}/{}", client::root(&request, &state), client::path(request.head()));
    if let Some(query) = request.uri().query() {
        location.extend(["?", query]);
    }
    HttpResponse::MovedPermanently().insert_header((LOCATION, location)).finish()
}
