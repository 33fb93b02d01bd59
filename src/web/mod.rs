//! Everything that speaks HTTP. Handlers parse a request, call a feature and present the result.

mod access_log;
mod api;
mod assets;
mod body;
mod client;
mod hosts;
mod operator;
mod pages;
mod script_errors;
mod server;
mod status;
mod visit;

use std::sync::Arc;

pub use server::{listen, local_url};

use crate::{clicks::Tally, config::Config, links::Links, store::ChangeFeed};

/// What the workers share.
pub struct State {
    links: Links,
    feed: Arc<dyn ChangeFeed>,
    tally: Arc<Tally>,
    trusted_proxy_hops: usize,
    script_error_limits: script_errors::Limits,
}

impl State {
    pub fn new(config: &Config, links: Links, feed: Arc<dyn ChangeFeed>, tally: Arc<Tally>) -> Self {
        Self {
            links,
            feed,
            tally,
            trusted_proxy_hops: config.trusted_proxy_hops,
            script_error_limits: script_errors::Limits::default(),
        }
    }
}
