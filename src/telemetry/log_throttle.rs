//! Keeps a repeated error from flooding the log.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

const INTERVAL: Duration = Duration::from_secs(60);

/// Allows one log line a minute. During an outage every request fails with the same error.
#[derive(Default)]
pub struct LogThrottle {
    suppressed_until: Mutex<Option<Instant>>,
}

impl LogThrottle {
    pub const fn new() -> Self {
        Self { suppressed_until: Mutex::new(None) }
    }

    /// Returns whether the caller may log now. After `true`, it returns `false` for a minute.
    pub fn allow(&self) -> bool {
        let mut suppressed_until = self.suppressed_until.lock();
        let now = Instant::now();
        if suppressed_until.is_some_and(|end| now < end) {
            return false;
        }
        *suppressed_until = Some(now + INTERVAL);
        true
    }

    pub fn suppress_for(&self, duration: Duration) {
        *self.suppressed_until.lock() = Some(Instant::now() + duration);
    }
}
