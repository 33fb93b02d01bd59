//! URL maps: a shop's public paths, and the routes or redirects behind them.
//!
//! A map is sorted items in pages that never change, and a head that lists the pages. Any change,
//! of one entity or of a million, writes new pages and then swaps the head. So it is atomic on every
//! store, and a page in memory is never stale.

mod backup;
mod catalog;
mod draft;
mod entities;
mod entries;
mod item;
mod list;
mod loops;
mod misses;
mod pages;
mod redirects;
mod replacement;
mod resolve;
mod resolve_cache;
mod view;

use std::sync::Arc;

pub use backup::MapBackup;
pub use catalog::{Catalog, Synced};
pub use draft::Draft;
pub use entities::{Entity, EntityInput};
pub use entries::{MapEntry, NameSuffixes};
pub use item::Redirect;
pub use list::Listing;
pub use misses::Miss;
use misses::MissTally;
use pages::Pages;
pub use redirects::RedirectInput;
pub use resolve::Action;
use resolve_cache::ResolveCache;
pub use view::MapError;

use crate::{
    error::Error,
    model::{DomainId, Host, Origin, Workspace, WorkspaceId},
    store::{Store, StoreResult},
    support::clock::Clock,
    tenants::Tenants,
};

pub struct Maps {
    store: Arc<dyn Store>,
    tenants: Arc<Tenants>,
    clock: Clock,
    pages: Pages,
    recent: ResolveCache,
    misses: MissTally,
}

/// One workspace's map on one of its custom domains. Only [`Maps::open`] makes one.
pub struct Map<'a> {
    maps: &'a Maps,
    workspace: &'a Workspace,
    root: &'a Origin,
    pub domain: DomainId,
    pub host: Host,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Size {
    pub entities: u64,
    pub redirects: u64,
}

impl Size {
    pub fn total(self) -> u64 {
        self.entities + self.redirects
    }
}

impl Maps {
    pub fn new(store: Arc<dyn Store>, tenants: Arc<Tenants>, clock: Clock) -> Self {
        let pages = Pages::new(Arc::clone(&store));
        Self { store, tenants, clock, pages, recent: ResolveCache::new(), misses: MissTally::default() }
    }

    /// A domain need not be verified yet, so that its map can be ready before its visitors come.
    pub async fn open<'a>(
        &'a self,
        workspace: &'a Workspace,
        host: &Host,
        root: &'a Origin,
    ) -> Result<Map<'a>, Error> {
        let domain = self.tenants.domain(workspace, host).await?;
        if !domain.is_custom() {
            return Err(Error::invalid("domain", "only a custom domain has a URL map"));
        }
        Ok(Map { maps: self, workspace, root, domain: domain.id, host: domain.host })
    }

    pub async fn size(&self, domain: DomainId) -> StoreResult<Size> {
        Ok(self.pages.reload(domain).await?.size())
    }

    /// In all of the workspace's maps.
    pub async fn entry_count(&self, workspace: WorkspaceId) -> Result<u64, Error> {
        let mut count = 0;
        for domain in self.tenants.custom_domain_ids(workspace).await? {
            count += self.size(domain).await?.total();
        }
        Ok(count)
    }

    /// Reads a head again, if the change feed names one that this node holds.
    pub async fn follow(&self, collection: &str) -> StoreResult<()> {
        self.pages.follow(collection).await
    }

    /// Mends a notice that the feed lost.
    pub async fn reload_all(&self) -> StoreResult<()> {
        self.pages.reload_all().await
    }

    /// Removes the pages that a writer left behind when it died.
    pub async fn sweep(&self, workspace: WorkspaceId) -> Result<(), Error> {
        for domain in self.tenants.custom_domain_ids(workspace).await? {
            self.pages.sweep(domain, self.clock.now()).await?;
        }
        Ok(())
    }

    /// For a domain that is deleted.
    pub async fn purge(&self, domain: DomainId) -> StoreResult<()> {
        self.pages.purge(domain).await?;
        self.forget_misses(domain).await
    }
}
