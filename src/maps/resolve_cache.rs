//! What the maps made of the paths visited lately. Resolving one takes up to a dozen searches.

use std::sync::{Arc, Weak};

use quick_cache::{Equivalent, Weighter, sync::Cache};

use super::{Action, pages::Head};
use crate::model::DomainId;

const CAPACITY_BYTES: u64 = 16 << 20;
/// Beside its text.
const ENTRY_BYTES: usize = 150;

type Key = (DomainId, Box<str>);
/// It holds only for the head that it was resolved on, so a change needs to forget nothing.
type Entry = (Weak<Head>, Option<Action>);

pub(super) struct ResolveCache(Cache<Key, Entry, ByBytes>);

impl ResolveCache {
    pub fn new() -> Self {
        Self(Cache::with_weighter(CAPACITY_BYTES as usize / ENTRY_BYTES, CAPACITY_BYTES, ByBytes))
    }

    pub fn get(&self, domain: DomainId, path: &str, head: &Arc<Head>) -> Option<Option<Action>> {
        let (resolved_on, action) = self.0.get(&BorrowedKey(domain, path))?;
        (resolved_on.as_ptr() == Arc::as_ptr(head)).then_some(action)
    }

    pub fn insert(&self, domain: DomainId, path: &str, head: &Arc<Head>, action: Option<Action>) {
        self.0.insert((domain, path.into()), (Arc::downgrade(head), action));
    }
}

#[derive(Clone)]
struct ByBytes;

impl Weighter<Key, Entry> for ByBytes {
    fn weight(&self, (_, path): &Key, (_, action): &Entry) -> u64 {
        let text = match action {
            Some(Action::Rewrite(target)) => target.len(),
            Some(Action::Redirect { location, .. }) => location.len(),
            Some(Action::Gone) | None => 0,
        };
        (ENTRY_BYTES + path.len() + text) as u64
    }
}

/// Hashes like a [`Key`], without the allocation.
#[derive(Hash)]
struct BorrowedKey<'a>(DomainId, &'a str);

impl Equivalent<Key> for BorrowedKey<'_> {
    fn equivalent(&self, (domain, path): &Key) -> bool {
        self.0 == *domain && self.1 == &**path
    }
}
