//! The name of every key. `docs/storage.md` says what each holds.

use std::{collections::HashMap, sync::LazyLock};

use deadpool_redis::redis::cluster_routing::Slot;

use crate::{
    model::{Code, DomainId, LinkKey},
    store::{Collection, UrlDigest},
};

const SLOTS: usize = 16_384;

/// For each Cluster slot, the first number that hashes to it.
static SLOT_TAGS: LazyLock<HashMap<Slot, u32>> = LazyLock::new(|| {
    let mut tags = HashMap::with_capacity(SLOTS);
    for tag in 0_u32.. {
        tags.entry(Slot::for_key(tag.to_string())).or_insert(tag);
        if tags.len() == SLOTS {
            break;
        }
    }
    tags
});

pub(super) struct Keys {
    prefix: String,
}

impl Keys {
    pub fn new(prefix: &str) -> Self {
        Self { prefix: prefix.to_owned() }
    }

    pub fn counter(&self) -> String {
        format!("{}counter", self.prefix)
    }

    pub fn url_index(&self, url: &UrlDigest) -> String {
        format!("{}url:{}", self.prefix, url.as_str())
    }

    pub fn link(&self, key: &LinkKey) -> String {
        match key.domain {
            DomainId::ROOT => format!("{}hash:{}", self.prefix, key.code),
            // No code holds a colon, so these cannot meet the root's.
            DomainId(domain) => format!("{}hash:{domain}:{}", self.prefix, key.code),
        }
    }

    /// Undoes [`Self::link`].
    pub fn link_in(&self, key: &[u8]) -> Option<LinkKey> {
        let rest = str::from_utf8(key).ok()?.strip_prefix(&self.prefix)?.strip_prefix("hash:")?;
        let (domain, code) = rest.split_once(':').unwrap_or(("0", rest));
        Some(LinkKey { domain: DomainId(domain.parse().ok()?), code: Code::parse(code).ok()? })
    }

    /// A `SCAN` pattern for the links of every domain.
    pub fn every_link(&self) -> String {
        self.pattern("hash:*")
    }

    pub fn every_collection(&self) -> String {
        self.pattern("order:{*}")
    }

    /// Undoes [`Self::collection`].
    pub fn collection_in(&self, key: &[u8]) -> Option<String> {
        Some(
            str::from_utf8(key)
                .ok()?
                .strip_prefix(&self.prefix)?
                .strip_prefix("order:{")?
                .strip_suffix('}')?
                .to_owned(),
        )
    }

    fn pattern(&self, rest: &str) -> String {
        self.prefix.chars().flat_map(|character| ['\\', character]).chain(rest.chars()).collect()
    }

    /// Where Redis is a cache.
    pub fn cached_link(&self, database: i64, key: &LinkKey) -> String {
        format!("{}cache:{database:x}:{}:{}", self.prefix, key.domain.0, key.code)
    }

    /// In the link's slot, since its tag is the link's key.
    pub fn click_receipt(&self, key: &LinkKey, receipt: u64) -> String {
        format!("{}click:{{{}}}:{receipt}", self.prefix, self.link(key))
    }

    /// The values, and the order of the keys.
    pub fn collection(&self, collection: &Collection) -> (String, String) {
        let key = |part| format!("{}{part}:{{{}}}", self.prefix, collection.name);
        (key("records"), key("order"))
    }

    pub fn format(&self) -> String {
        format!("{}format", self.prefix)
    }

    pub fn changes(&self) -> String {
        format!("{}changes", self.prefix)
    }

    /// On Cluster a writer has one marker in each slot, beside the links that it guards.
    pub fn batch_marker(&self, writer: i64, slot_tag: Option<u32>) -> String {
        match slot_tag {
            Some(tag) => format!("{}batch:{writer}:{{{tag}}}", self.prefix),
            None => format!("{}batch:{writer}", self.prefix),
        }
    }

    /// A `{tag}` that puts a key in this link's slot.
    pub fn slot_tag(&self, key: &LinkKey) -> Option<u32> {
        SLOT_TAGS.get(&Slot::for_key(self.link(key))).copied()
    }
}
