//! Where links are kept: one interface, implemented on Redis and on SQL.
//!
//! The stores hold no rules, only records and a few atomic steps. Every trip to a store ends
//! within [`DEADLINE`], and a long list takes several. A write that failed may still have been applied, so each is safe to repeat. A call
//! that takes a list answers in the same order; each item is atomic, and the list is not.

mod batcher;
pub mod collections;
mod error;
mod format;
mod open;
mod purge;
mod redis;
mod repair;
mod sql;
mod table;
mod values;
mod with_links;

use std::{slice, time::Duration};

use async_trait::async_trait;
pub use batcher::Batcher;
pub use collections::Collection;
pub use error::{OpenError, StoreError};
pub use format::{FORMAT, FormatStore};
use jiff::Timestamp;
pub use open::{StoreSettings, open, open_cache, open_existing, open_for_restore};
pub use purge::{purge_domain, purge_workspace};
pub use redis::{RedisAddress, RedisCache, RedisCacheEntry, RedisSettings};
pub use repair::{CollectionRepair, Repair};
pub use sql::Database;
pub use table::Table;
pub use values::{Change, ClickBatch, LinkRef, LinkWrite, Partition, Swap, UrlDigest, UrlIndexWrite};

use crate::model::{Code, Link, LinkKey};

/// Short enough to answer 503 within three seconds.
pub const DEADLINE: Duration = Duration::from_secs(2);

/// The change feed keeps at least this many entries.
pub const FEED_LENGTH: u64 = 10_000;

pub type StoreResult<T> = Result<T, StoreError>;

pub trait Store: LinkStore + ClickStore + RecordStore + ChangeFeed + FormatStore {}

impl<T: LinkStore + ClickStore + RecordStore + ChangeFeed + FormatStore> Store for T {}

#[async_trait]
pub trait LinkStore: Send + Sync {
    /// The first of `count` numbers that were never given before. Numbers may be skipped.
    async fn next_counter(&self, count: u64) -> StoreResult<u64>;

    /// The last number given. It writes nothing, so it works on a store that is full.
    async fn counter(&self) -> StoreResult<u64>;

    async fn links(&self, keys: &[LinkKey]) -> StoreResult<Vec<Option<Link>>>;

    /// The same, for keys that are mostly free.
    async fn likely_absent_links(&self, keys: &[LinkKey]) -> StoreResult<Vec<Option<Link>>> {
        self.links(keys).await
    }

    /// Stores each link if its key holds what the write expects. True where the key now holds
    /// that revision, from this call or an earlier one. A link keeps its stored clicks for as
    /// long as it keeps its id.
    ///
    /// The change feed is told of a replacement, and of a new link on a custom domain.
    async fn put_links(&self, writes: &[LinkWrite]) -> StoreResult<Vec<bool>>;

    /// Removes the links without a trace, and tells the change feed. One with another id stays.
    async fn remove_links(&self, links: &[LinkRef]) -> StoreResult<()>;

    /// Some of the links of every domain, deleted ones too, and the cursor of the next call. The walk
    /// starts at `""` and ends at `None`. It meets each link that is there throughout at least once.
    async fn scan_links(&self, cursor: &str) -> StoreResult<(Vec<Link>, Option<String>)>;

    async fn link(&self, key: &LinkKey) -> StoreResult<Option<Link>> {
        Ok(self.links(slice::from_ref(key)).await?.pop().flatten())
    }

    async fn put_link(&self, write: LinkWrite) -> StoreResult<bool> {
        Ok(self.put_links(&[write]).await? == [true])
    }

    /// The root domain's code that is shared for each URL. Its link may be gone, or lead elsewhere.
    async fn codes_for_urls(&self, urls: &[UrlDigest]) -> StoreResult<Vec<Option<Code>>>;

    /// Shares each code if its entry is absent or as expected. Returns the entries' codes.
    async fn put_url_index(&self, shares: &[UrlIndexWrite]) -> StoreResult<Vec<Code>>;
}

#[async_trait]
pub trait ClickStore: Send + Sync {
    fn partition(&self, _link: &LinkRef) -> Partition {
        Partition::default()
    }

    /// Adds each batch's counts once, however often and however late it arrives. A link that is gone or has
    /// another id is skipped. A writer sends a batch only after its last in that lane succeeded.
    async fn add_clicks(&self, batches: &[&ClickBatch]) -> Vec<StoreResult<()>>;

    /// Adds one click if the link has fewer than `cap`. False if not, or if the link is gone. Each call is a click.
    async fn take_click(&self, link: &LinkRef, cap: u64, now: Timestamp) -> StoreResult<bool>;
}

/// Text under sorted keys: everything that is not a link. [`Table`] gives it types.
#[async_trait]
pub trait RecordStore: Send + Sync {
    async fn records(&self, collection: &Collection, keys: &[String]) -> StoreResult<Vec<Option<String>>>;

    /// Up to `limit` keys and values with `after < key < before`, compared byte by byte.
    async fn scan(
        &self,
        collection: &Collection,
        after: &str,
        before: &str,
        limit: u16,
    ) -> StoreResult<Vec<(String, String)>>;

    /// For each prefix, the value of the first key that is longer and starts with it.
    async fn first_by_prefix(
        &self,
        collection: &Collection,
        prefixes: &[String],
    ) -> StoreResult<Vec<Option<String>>>;

    async fn count(&self, collection: &Collection) -> StoreResult<u64>;

    /// The name of each that has a record, in order.
    async fn collections(&self) -> StoreResult<Vec<String>>;

    /// Checks the store's own bookkeeping of a collection, such as its count, against the records. It returns
    /// whether that was wrong, and corrects it unless `dry_run`. Writers may go on meanwhile.
    async fn recount(&self, _collection: &Collection, _dry_run: bool) -> StoreResult<bool> {
        Ok(false)
    }

    /// Changes each record that is as expected. True where it is now as wanted, whoever made it so.
    /// Of two swaps of one key the second may lose. The change feed is told if the collection is followed.
    async fn swap(&self, collection: &Collection, swaps: &[Swap]) -> StoreResult<Vec<bool>>;
}

/// Changes are numbered from 1 without gaps, and become visible in that order.
#[async_trait]
pub trait ChangeFeed: Send + Sync {
    /// 0 when there has been none.
    async fn latest_change(&self) -> StoreResult<u64>;

    /// Up to `limit` of the changes still kept, from number `first` on.
    async fn changes_from(&self, first: u64, limit: u16) -> StoreResult<Vec<(u64, Change)>>;

    /// It changes when the store may have lost changes, and so may use their numbers again.
    async fn database_start(&self) -> StoreResult<i64> {
        Ok(0)
    }

    /// Whether every part of the store answers.
    async fn check(&self) -> StoreResult<()> {
        self.latest_change().await.map(drop)
    }
}

/// After every key that starts with `prefix`.
pub fn prefix_end(prefix: &str) -> String {
    format!("{prefix}{}", char::MAX)
}

async fn within_deadline<T, E: Into<StoreError>>(call: impl Future<Output = Result<T, E>>) -> StoreResult<T> {
    match tokio::time::timeout(DEADLINE, call).await {
        Ok(outcome) => outcome.map_err(Into::into),
        Err(_) => Err(StoreError::timed_out()),
    }
}
