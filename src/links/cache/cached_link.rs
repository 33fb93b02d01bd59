use std::sync::{LazyLock, atomic::AtomicU8};

use jiff::Timestamp;

use crate::{
    model::{Link, Location, Options, Rule, WorkspaceId, is_default},
    store::LinkRef,
};

static DEFAULT_OPTIONS: LazyLock<Options> = LazyLock::new(Options::default);

/// The parts of a link that a visit needs.
#[derive(Debug)]
pub struct CachedLink {
    pub target: LinkRef,
    pub workspace: Option<WorkspaceId>,
    /// The link's position in its workspace, under which its stats are stored.
    pub position: u64,
    pub expires_at: Option<Timestamp>,
    pub forward_query: bool,
    /// `None` if the link was deleted, or its URL cannot be opened.
    pub location: Option<Location>,
    /// How many times the link was refreshed since its last visit.
    pub(super) idle_refreshes: AtomicU8,
    /// The options are boxed, because most links have none and should not use memory for them.
    options: Option<Box<Options>>,
}

impl CachedLink {
    pub fn options(&self) -> &Options {
        self.options.as_deref().unwrap_or(&DEFAULT_OPTIONS)
    }

    /// An estimate of the heap memory that this link owns.
    pub(super) fn heap_bytes(&self) -> usize {
        let location = self.location.as_ref().map_or(0, |location| location.text.len() + location.host.len());
        let options = self.options.as_ref().map_or(0, |options| {
            let texts =
                options.rule_and_variant_urls().chain(&options.fallback_url).chain(&options.password_hash);
            size_of::<Options>() + texts.map(|text| text.len() + size_of::<Rule>()).sum::<usize>()
        });
        self.target.key.code.as_str().len() + location + options
    }
}

impl From<Link> for CachedLink {
    fn from(link: Link) -> Self {
        Self {
            target: LinkRef::from(&link),
            workspace: link.workspace,
            position: link.details.position,
            expires_at: link.expires_at,
            forward_query: link.details.forward_query,
            location: Location::of(&link.url),
            idle_refreshes: AtomicU8::new(0),
            options: Some(link.details.options).filter(|options| !is_default(options)).map(Box::new),
        }
    }
}
