use std::time::{Duration, Instant};

use parking_lot::Mutex;

const PERIOD: Duration = Duration::from_secs(60);

/// Lets one line a minute through, since an outage fails every request alike.
#[derive(Default)]
pub struct Quiet(Mutex<Option<Instant>>);

impl Quiet {
    pub const fn new() -> Self {
        Self(Mutex::new(None))
    }

    pub fn may_speak(&self) -> bool {
        let mut last = self.0.lock();
        let is_time = last.is_none_or(|time| time.elapsed() >= PERIOD);
        *last = if is_time { Some(Instant::now()) } else { *last };
        is_time
    }
}
