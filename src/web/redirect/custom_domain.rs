//! A custom domain: its links, its URL map, and the site behind it.

use actix_web::{HttpMessage, HttpRequest, HttpResponse, http::StatusCode, web::Payload};

use super::{pages, proxy::Proxy, short_link};
use crate::{
    error::Error,
    maps::Action,
    tenants::TenantHost,
    visits::{ClickRecorder, Route},
    web::{State, ops::metrics::RequestKind},
};

pub(crate) async fn answer(
    host: &TenantHost,
    request: &HttpRequest,
    payload: Payload,
    state: &State,
    recorder: &ClickRecorder,
) -> HttpResponse {
    let domain = host.claim.domain;
    let path = request.uri().path();
    if let Err(error) = state.directory.check_served(host.claim.workspace) {
        return pages::notice(&error, domain);
    }
    let (target, doubt) = match state.visits.route(domain, path, request.query_string()).await {
        Route::Link => return Box::pin(short_link::answer(domain, request, payload, state, recorder)).await,
        Route::Map(Action::Rewrite(target)) => (Some(target), None),
        Route::Map(Action::Redirect { status, location }) => {
            return short_link::map_redirect(status, location, domain);
        }
        Route::Map(Action::Gone) => return pages::notice(&Error::Removed, domain),
        Route::Elsewhere(doubt) => (None, doubt),
    };
    let proxy = request.app_data::<Proxy>();
    let (response, is_miss) = match proxy.zip(host.settings.origin.as_ref()) {
        Some((proxy, origin)) => {
            request.extensions_mut().insert(RequestKind::Proxy);
            let response = proxy.forward(host, origin, target, request, payload, state).await;
            let response = response.unwrap_or_else(|error| pages::notice(&error, domain));
            let is_miss = response.status() == StatusCode::NOT_FOUND;
            (response, is_miss)
        }
        None => (
            short_link::answer_no_link(domain, request, state),
            path != "/" || host.settings.root_url.is_none(),
        ),
    };
    match doubt {
        // A search engine drops a page that answers 404, and comes back after a 503.
        Some(error) if is_miss => return pages::notice(&error.into(), domain),
        None if is_miss => state.maps.count_miss(domain, path),
        _ => {}
    }
    response
}
