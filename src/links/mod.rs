//! Short links. Each kind of operation has its own type, and [`Links`] only wires them together.
//!
//! Every create, change and delete goes through the [`LinkWriter`] in `write.rs`.

mod cache;
mod cleanup;
mod create;
mod edit;
mod index;
mod input;
mod lookup;
mod moderation;
mod search;
mod write;

use std::sync::Arc;

pub use cache::{CachedLink, LinkCache, SharedCache};
pub use cleanup::LinkCleanup;
pub use create::{
    AnonymousLinkInput, AnonymousLinks, Created, DryRun, ImportedLink, LinkCreator, MAX_IN_BULK,
    MAX_PASSWORDS_IN_BULK,
};
pub use edit::LinkEditor;
pub use index::{IndexRepair, RepairCursor, index_restored_links};
pub use input::{LinkInput, MAX_RULES, MAX_VARIANTS};
pub use lookup::{LinkLookup, Visibility};
pub use moderation::{Ban, LinkWithOwner, Moderation, Report};
pub use search::{Filter, KeyRange, LinkSearch, Page};
use write::LinkWriter;
pub use write::WriteContext;

use crate::{config::Config, maps::Maps, store::Store, support::clock::Clock, tenants::Tenants};

#[derive(Clone)]
pub struct Links {
    pub cache: Arc<LinkCache>,
    pub lookup: Arc<LinkLookup>,
    pub search: Arc<LinkSearch>,
    pub creator: Arc<LinkCreator>,
    pub anonymous: Arc<AnonymousLinks>,
    pub editor: Arc<LinkEditor>,
    pub cleanup: Arc<LinkCleanup>,
    pub moderation: Arc<Moderation>,
}

impl Links {
    pub fn new(
        config: &Config,
        store: &Arc<dyn Store>,
        tenants: &Arc<Tenants>,
        maps: &Arc<Maps>,
        shared_cache: Option<SharedCache>,
        clock: &Clock,
    ) -> Result<Self, String> {
        let cache = Arc::new(LinkCache::new(store.clone(), shared_cache));
        let search = Arc::new(LinkSearch::new(store, tenants));
        let writer = LinkWriter::new(store, &cache, clock);
        Ok(Self {
            lookup: LinkLookup::new(store, &cache, tenants.directory(), clock).into(),
            creator: LinkCreator::new(config, store, tenants, maps, &writer, clock).into(),
            anonymous: AnonymousLinks::new(config, store, tenants, &writer, clock)?.into(),
            editor: LinkEditor::new(store, tenants, &search, &writer, clock).into(),
            cleanup: LinkCleanup::new(store, tenants, maps, &writer, clock).into(),
            moderation: Moderation::new(store, tenants, &writer, clock).into(),
            cache,
            search,
        })
    }
}
