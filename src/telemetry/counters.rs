//! Counters that `/metrics` exports. Each counts from the start of the process.
//!
//! All threads write to the same counter, so a redirect that is answered from memory must not use one. Each
//! worker counts its own requests, in `web::ops::metrics`.

use std::sync::LazyLock;

use prometheus_client::metrics::counter::Counter;

pub static STORE_ERRORS: GlobalCounter = GlobalCounter::new();
/// Hits in the link cache, apart from the visits that were answered before routing. A scrape adds those.
pub static MEMORY_HITS: GlobalCounter = GlobalCounter::new();
pub static MEMORY_MISSES: GlobalCounter = GlobalCounter::new();
pub static REDIS_CACHE_HITS: GlobalCounter = GlobalCounter::new();
pub static REDIS_CACHE_MISSES: GlobalCounter = GlobalCounter::new();
pub static REDIS_CACHE_ERRORS: GlobalCounter = GlobalCounter::new();
pub static CLICKS_DROPPED: GlobalCounter = GlobalCounter::new();

/// A Prometheus counter that can be stored in a `static`.
pub struct GlobalCounter(LazyLock<Counter>);

impl GlobalCounter {
    const fn new() -> Self {
        Self(LazyLock::new(Counter::default))
    }

    pub fn add(&self, count: u64) {
        self.0.inc_by(count);
    }

    pub(crate) fn get(&self) -> u64 {
        self.0.get()
    }

    /// Returns a handle to the same count, to put in a registry.
    pub(crate) fn handle(&self) -> Counter {
        Counter::clone(&self.0)
    }
}
