//! Everything that speaks HTTP. Handlers parse a request, call a feature and present the result.

mod access_log;
mod api;
mod assets;
mod body;
mod client;
mod hosts;
mod operator;
mod pages;
mod qr;
mod script_errors;
mod server;
mod status;
mod visit;

use std::sync::Arc;

use actix_web::http::header::HeaderName;
pub use server::{listen, local_url};

use crate::{
    clicks::Tally,
    config::Config,
    links::Links,
    service::Service,
    store::Store,
    tenants::{Directory, Tenants},
    visits::{GeoIp, Visits},
};

/// What the workers share.
pub struct State {
    store: Arc<dyn Store>,
    directory: Arc<Directory>,
    tenants: Arc<Tenants>,
    links: Arc<Links>,
    visits: Visits,
    tally: Arc<Tally>,
    trusted_proxy_hops: usize,
    country_header: Option<HeaderName>,
    geoip: Option<GeoIp>,
    script_error_limits: script_errors::Limits,
}

impl State {
    pub fn new(config: &Config, service: Service, tally: Arc<Tally>, geoip: Option<GeoIp>) -> Self {
        let Service { store, directory, tenants, links } = service;
        Self {
            visits: Visits::new(Arc::clone(&links), Arc::clone(&directory)),
            store,
            directory,
            tenants,
            links,
            tally,
            trusted_proxy_hops: config.trusted_proxy_hops,
            country_header: config.country_header.clone(),
            geoip,
            script_error_limits: script_errors::Limits::default(),
        }
    }
}
