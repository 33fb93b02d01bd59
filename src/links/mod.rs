//! Making, changing and finding links.

mod cache;
mod change;
mod create;
mod expiry;
mod index;
mod input;
mod lookup;
mod moderation;
mod purge;
mod search;
mod unique;

use std::sync::Arc;

pub use cache::CachedLink;
pub use cache::{LinkCache, SharedCache};
pub use create::anonymous::AnonymousLinkInput;
pub use create::import::{DryRun, Imported};
pub use create::{Created, MAX_IN_BULK, MAX_PASSWORDS_IN_BULK};
pub use index::{index_again, is_index};
pub use input::{LinkInput, MAX_RULES, MAX_VARIANTS};
pub use moderation::bans::Ban;
pub use moderation::reports::Report;
pub use moderation::search::LinkWithOwner;
pub use search::{Filter, KeyRange, Page};

use crate::{
    config::Config,
    maps::Maps,
    model::{Alphabet, Destination, Host, Link, Origin, Workspace},
    store::{Batcher, Store},
    support::{
        outbound::{Guard, Outbound},
        rate_limit::{ClientNetwork, RateLimit},
    },
    tenants::Tenants,
};

pub struct Links {
    store: Arc<dyn Store>,
    cache: Arc<LinkCache>,
    tenants: Arc<Tenants>,
    maps: Arc<Maps>,
    creates: create::Creates,
    shortenings: Batcher<(), Destination, Option<Link>>,
    alphabet: Alphabet,
    anonymous_links: bool,
    anonymous_limit: Option<RateLimit<ClientNetwork>>,
    /// There with `CHECK_DESTINATIONS`.
    checker: Option<Outbound>,
}

impl Links {
    pub fn new(
        config: &Config,
        store: Arc<dyn Store>,
        tenants: Arc<Tenants>,
        maps: Arc<Maps>,
        shared: Option<SharedCache>,
    ) -> Result<Self, String> {
        let checker = config.check_destinations.then(|| Outbound::new(Guard::new(&config.outbound_allow)));
        Ok(Self {
            cache: Arc::new(LinkCache::new(store.clone(), shared)),
            store,
            tenants,
            maps,
            creates: Batcher::default(),
            shortenings: Batcher::default(),
            alphabet: config.code_alphabet,
            anonymous_links: config.anonymous_links,
            anonymous_limit: config.rate_limit_anonymous.map(RateLimit::per_minute),
            checker: checker
                .transpose()
                .map_err(|error| format!("CHECK_DESTINATIONS cannot make its HTTP client: {error:?}"))?,
        })
    }

    pub fn cache(&self) -> &Arc<LinkCache> {
        &self.cache
    }

    pub fn allows_anonymous(&self) -> bool {
        self.anonymous_links
    }

    /// What the short URL of one of the workspace's links is built on.
    pub fn origin_of(&self, link: &Link, workspace: &Workspace, root: &Origin) -> Origin {
        root.with_host(self.host_of(link, workspace, root))
    }

    /// The name of the domain of one of the workspace's links.
    pub fn host_of(&self, link: &Link, workspace: &Workspace, root: &Origin) -> Host {
        let home = || {
            self.tenants
                .directory()
                .sites()
                .workspace_host(&workspace.name)
                .filter(|_| link.key.domain == workspace.home)
        };
        link.details.host.clone().or_else(home).unwrap_or_else(|| root.host().clone())
    }
}
