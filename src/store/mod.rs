//! Where links are kept: one interface, implemented on Redis and on SQL.
//!
//! The stores hold no rules, only records and a few atomic steps. Every call ends within
//! [`DEADLINE`]. A write that failed may still have been applied, so each is safe to repeat.

mod error;
mod open;
mod records;
mod redis;
mod sql;

use std::time::Duration;

use async_trait::async_trait;
pub use error::{OpenError, StoreError};
pub use open::{StoreSettings, open};
pub use records::{Change, ClickBatch, ClickTarget, UrlDigest};
pub use redis::{RedisAddress, RedisSettings};
pub use sql::Database;

use crate::model::{Code, Link, LinkKey};

/// The layout of stored data. A store marked with a higher number is not opened.
pub const FORMAT: i64 = 1;

/// Short enough to answer 503 within three seconds.
pub const DEADLINE: Duration = Duration::from_secs(2);

/// The change feed keeps at least this many entries.
pub const FEED_LENGTH: u64 = 10_000;

pub type StoreResult<T> = Result<T, StoreError>;

pub trait Store: LinkStore + ClickStore + ChangeFeed {}

impl<T: LinkStore + ClickStore + ChangeFeed> Store for T {}

#[async_trait]
pub trait LinkStore: Send + Sync {
    /// A number that was never given before. Numbers may be skipped.
    async fn next_counter(&self) -> StoreResult<u64>;

    async fn link(&self, key: &LinkKey) -> StoreResult<Option<Link>>;

    /// Stores the link unless its key is in use. True when the key now holds this link, from this
    /// call or an earlier one. The change feed is not told: no node remembers a miss for long.
    async fn claim(&self, link: &Link) -> StoreResult<bool>;

    /// Takes back a claim, and tells the change feed. A link with another id stays.
    async fn release(&self, link: &Link) -> StoreResult<()>;

    /// The root domain's code that is shared for a URL. Its link may be gone, or lead elsewhere.
    async fn shared_code(&self, url: &UrlDigest) -> StoreResult<Option<Code>>;

    /// Shares `code` if the entry is absent or still `replacing`. Returns the entry's code.
    async fn share(&self, url: &UrlDigest, code: &Code, replacing: Option<&Code>) -> StoreResult<Code>;
}

#[async_trait]
pub trait ClickStore: Send + Sync {
    /// Adds the counts once, however often and however late the batch arrives. A link that is
    /// gone or has another id is skipped. A writer sends a batch only after its last succeeded.
    async fn add_clicks(&self, batch: &ClickBatch) -> StoreResult<()>;
}

/// Changes are numbered from 1 without gaps, and become visible in that order.
#[async_trait]
pub trait ChangeFeed: Send + Sync {
    /// 0 when there has been none.
    async fn latest_change(&self) -> StoreResult<u64>;

    /// Up to `limit` of the changes still kept, from number `first` on.
    async fn changes_from(&self, first: u64, limit: u16) -> StoreResult<Vec<(u64, Change)>>;
}

async fn within_deadline<T, E: Into<StoreError>>(call: impl Future<Output = Result<T, E>>) -> StoreResult<T> {
    match tokio::time::timeout(DEADLINE, call).await {
        Ok(outcome) => outcome.map_err(Into::into),
        Err(_) => Err(StoreError::timed_out()),
    }
}
