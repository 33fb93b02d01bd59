//! Which routes each host has.

use actix_web::{
    HttpRequest, HttpResponse, Scope,
    guard::fn_guard,
    http::header::LOCATION,
    web::{self, Data, Payload, ServiceConfig},
};

use super::{
    State, api, dashboard,
    http::{client, html},
    ops::{health, script_errors},
    redirect::{custom_domain, pages, short_link},
    site::{assets, landing},
};
use crate::{
    error::Error,
    model::{Code, DomainId, Site},
    visits::ClickRecorder,
};

pub(super) fn routes(routes: &mut ServiceConfig, state: &Data<State>) {
    let on = |is_wanted: fn(Site) -> bool| -> Scope {
        let state = state.clone();
        web::scope("")
            .guard(fn_guard(move |request| is_wanted(state.directory.site(client::host(request.head())))))
    };
    routes
        // First, because every path there is the tenant's.
        .service(on(|site| matches!(site, Site::Tenant(_))).default_service(web::to(tenants_path)))
        .configure(health::routes)
        .service(
            on(|site| site == Site::Root)
                .configure(html::routes)
                .configure(landing::routes)
                .configure(dashboard::routes)
                .configure(assets::routes)
                .configure(script_errors::routes)
                .configure(api::routes_on_root)
                .default_service(web::to(any_other_path)),
        )
        .service(on(|site| site == Site::Api).configure(api::routes_on_api_host))
        .service(
            on(|site| site == Site::Alias)
                .configure(api::routes_on_root)
                .default_service(web::to(any_other_path)),
        )
        .default_service(web::to(any_other_path));
}

async fn tenants_path(
    request: HttpRequest,
    payload: Payload,
    state: Data<State>,
    recorder: Data<ClickRecorder>,
) -> HttpResponse {
    match state.directory.tenant(client::host(request.head())) {
        Some(host) if host.is_custom => {
            custom_domain::answer(&host, &request, payload, &state, &recorder).await
        }
        _ => Box::pin(any_other_path(request, payload, state, recorder)).await,
    }
}

async fn any_other_path(
    request: HttpRequest,
    payload: Payload,
    state: Data<State>,
    recorder: Data<ClickRecorder>,
) -> HttpResponse {
    let site = state.directory.site(client::host(request.head()));
    match (site, site.domain(), Code::is_product_path(client::path(request.head()))) {
        (Site::Www, ..) | (Site::Alias, _, true) => move_to_root(&request, &state),
        (Site::Root, _, true) => pages::notice(&Error::NoSuchRoute, DomainId::ROOT),
        (_, Some(domain), _) => short_link::answer(domain, &request, payload, &state, &recorder).await,
        (_, None, _) => pages::unknown_host(),
    }
}

fn move_to_root(request: &HttpRequest, state: &State) -> HttpResponse {
    let mut location = format!("{}/{}", client::root(request, state), client::path(request.head()));
    if let Some(query) = request.uri().query() {
        location.extend(["?", query]);
    }
    HttpResponse::MovedPermanently().insert_header((LOCATION, location)).finish()
}
