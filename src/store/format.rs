//! The data format: the number that says which releases understand what a store contains.

use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;

use super::{StoreError, StoreResult};

/// The newest data format that this release knows. It refuses to open a store with a higher one.
pub const FORMAT: i64 = 2;

/// The format of a new store, and of a Redis that ufus wrote.
pub(super) const FIRST_FORMAT: i64 = 1;

#[async_trait]
pub trait FormatStore: Send + Sync {
    /// Reads the store's data format. Another node may have raised it above [`FORMAT`].
    async fn format(&self) -> StoreResult<i64>;

    /// Raises the data format to [`FORMAT`] and brings a SQL schema up to date, in one atomic step.
    /// It never lowers the format, and is safe to repeat and to race.
    ///
    /// On SQL this call has no deadline, because a change of the schema may take long.
    async fn raise_format(&self) -> StoreResult<()>;

    /// Makes every later write of links, records, the counter and the URL index fail, because this
    /// release could damage data of a newer format. Reads and the counting of clicks go on.
    fn stop_writes(&self);
}

/// Remembers a call of [`FormatStore::stop_writes`].
#[derive(Default)]
pub(super) struct WriteSwitch {
    is_stopped: AtomicBool,
}

impl WriteSwitch {
    pub fn stop(&self) {
        self.is_stopped.store(true, Ordering::Relaxed);
    }

    /// Fails if writes have been stopped.
    pub fn check(&self) -> StoreResult<()> {
        if self.is_stopped.load(Ordering::Relaxed) {
            return Err(StoreError::new(
                "a newer Waypost has upgraded the store, so this node no longer writes to it and must be replaced",
            ));
        }
        Ok(())
    }
}
