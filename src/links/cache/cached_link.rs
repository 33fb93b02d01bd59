use std::sync::{LazyLock, atomic::AtomicU8};

use jiff::Timestamp;

use crate::{
    model::{Link, Location, Options, Rule, WorkspaceId, is_default},
    store::LinkRef,
};

static PLAIN: LazyLock<Options> = LazyLock::new(Options::default);

/// What a visit needs of a link, ready in memory.
#[derive(Debug)]
pub struct CachedLink {
    pub target: LinkRef,
    pub workspace: Option<WorkspaceId>,
    /// What its stats are kept under.
    pub position: u64,
    pub expires_at: Option<Timestamp>,
    pub forward_query: bool,
    /// `None` if the link was deleted, or its URL cannot be opened.
    pub location: Option<Location>,
    /// How often it was read again since its last visit.
    pub(super) idle_refreshes: AtomicU8,
    /// Most links have none, and need not pay for the room.
    options: Option<Box<Options>>,
}

impl CachedLink {
    pub fn options(&self) -> &Options {
        self.options.as_deref().unwrap_or(&PLAIN)
    }

    /// Roughly what it owns beside itself.
    pub(super) fn extra_bytes(&self) -> usize {
        let location = self.location.as_ref().map_or(0, |location| location.text.len() + location.host.len());
        let options = self.options.as_ref().map_or(0, |options| {
            let texts = options.alternatives().chain(&options.fallback_url).chain(&options.password_hash);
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
