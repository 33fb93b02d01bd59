//! Everything that speaks HTTP. Handlers parse a request, call a feature and present the result.

mod api;
mod dashboard;
mod hosts;
pub(crate) mod http;
pub(crate) mod ops;
pub(crate) mod redirect;
mod server;
pub(crate) mod site;

use std::{ops::Deref, sync::Arc};

use actix_web::http::header::HeaderName;
pub use dashboard::ROUTES as DASHBOARD_ROUTES;
use ops::{metrics, script_errors};
pub use server::{listen, local_url};

use crate::{
    clicks::TotalsBuffer,
    config::Config,
    service::Service,
    stats::ClickBuffer,
    visits::{GeoIp, Visits},
};

/// What the workers share: the features, and what only a server has.
pub struct State {
    service: Service,
    visits: Visits,
    totals_buffer: Arc<TotalsBuffer>,
    click_buffer: Arc<ClickBuffer>,
    metrics: Option<Arc<metrics::Metrics>>,
    trusted_proxy_hops: usize,
    country_header: Option<HeaderName>,
    geoip: Option<GeoIp>,
    script_error_limits: script_errors::Limits,
}

impl State {
    pub fn new(
        config: &Config,
        service: Service,
        totals_buffer: Arc<TotalsBuffer>,
        click_buffer: Arc<ClickBuffer>,
        geoip: Option<GeoIp>,
    ) -> Self {
        let metrics = config.metrics_token.clone().map(|token| {
            Arc::new(metrics::Metrics::new(token, Arc::clone(&totals_buffer), Arc::clone(&click_buffer)))
        });
        Self {
            visits: Visits::new(
                Arc::clone(&service.links.lookup),
                Arc::clone(&service.maps),
                Arc::clone(&service.directory),
            ),
            service,
            totals_buffer,
            click_buffer,
            metrics,
            trusted_proxy_hops: config.trusted_proxy_hops,
            country_header: config.country_header.clone(),
            geoip,
            script_error_limits: script_errors::Limits::default(),
        }
    }
}

impl Deref for State {
    type Target = Service;

    fn deref(&self) -> &Service {
        &self.service
    }
}
