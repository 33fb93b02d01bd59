//! What `/metrics` shows of events off the hot path, since the start of the process.

use std::sync::atomic::{AtomicU64, Ordering};

pub static STORE_ERRORS: Counter = Counter::new();
/// But for those that the hot path answers, which each worker counts.
pub static MEMORY_HITS: Counter = Counter::new();
pub static MEMORY_MISSES: Counter = Counter::new();
pub static REDIS_CACHE_HITS: Counter = Counter::new();
pub static REDIS_CACHE_MISSES: Counter = Counter::new();
pub static REDIS_CACHE_ERRORS: Counter = Counter::new();
pub static CLICKS_DROPPED: Counter = Counter::new();

#[derive(Default)]
pub struct Counter(AtomicU64);

impl Counter {
    const fn new() -> Self {
        Self(AtomicU64::new(0))
    }

    pub fn add(&self, count: u64) {
        self.0.fetch_add(count, Ordering::Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}
