//! Making links and finding them.

mod cache;
mod follower;
mod held;
mod lookup;
mod shorten;

use std::sync::Arc;

pub use cache::LinkCache;
pub use follower::FeedFollower;
pub use held::HeldLink;
pub use shorten::Draft;

use crate::{
    config::Config,
    model::{Alphabet, Schemes, Sites},
    rate_limit::AddressLimit,
    store::LinkStore,
};

pub struct Links {
    store: Arc<dyn LinkStore>,
    cache: Arc<LinkCache>,
    sites: Sites,
    schemes: Schemes,
    alphabet: Alphabet,
    anonymous_links: bool,
    anonymous_limit: Option<AddressLimit>,
}

impl Links {
    pub fn new(config: &Config, store: Arc<dyn LinkStore>) -> Self {
        Self {
            cache: Arc::new(LinkCache::new(Arc::clone(&store))),
            store,
            sites: Sites::new(config.base_url.clone(), &config.root_aliases),
            schemes: config.schemes.clone(),
            alphabet: config.code_alphabet,
            anonymous_links: config.anonymous_links,
            anonymous_limit: config.rate_limit_anonymous.map(AddressLimit::per_minute),
        }
    }

    pub fn cache(&self) -> &Arc<LinkCache> {
        &self.cache
    }

    pub fn sites(&self) -> &Sites {
        &self.sites
    }

    pub fn allows_anonymous(&self) -> bool {
        self.anonymous_links
    }
}
