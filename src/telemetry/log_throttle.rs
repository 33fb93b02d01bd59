use std::time::{Duration, Instant};

use parking_lot::Mutex;

const PERIOD: Duration = Duration::from_secs(60);

/// Lets one line a minute through, since an outage fails every request alike.
#[derive(Default)]
pub struct LogThrottle {
    until: Mutex<Option<Instant>>,
}

impl LogThrottle {
    pub const fn new() -> Self {
        Self { until: Mutex::new(None) }
    }

    pub fn allow(&self) -> bool {
        let mut until = self.until.lock();
        let now = Instant::now();
        let is_time = until.is_none_or(|until| until <= now);
        *until = if is_time { Some(now + PERIOD) } else { *until };
        is_time
    }

    pub fn suppress_for(&self, time: Duration) {
        *self.until.lock() = Some(Instant::now() + time);
    }
}
