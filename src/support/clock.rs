//! The date and time, passed in so that a test can move them.
//!
//! Timeouts and cache ages use Tokio's monotonic clock instead, which a test can pause.

use std::{sync::Arc, time::Duration};

use jiff::{SignedDuration, Timestamp};
use tokio::sync::watch;

use crate::model::to_milliseconds;

/// Clones of a manual clock show the same time.
#[derive(Clone, Debug)]
pub struct Clock {
    /// `None` is the system's clock.
    manual_time: Option<Arc<watch::Sender<Timestamp>>>,
}

impl Clock {
    pub fn system() -> Self {
        Self { manual_time: None }
    }

    /// A clock that moves only through [`Self::advance`].
    pub fn manual(start: Timestamp) -> Self {
        Self { manual_time: Some(Arc::new(watch::Sender::new(start))) }
    }

    /// Rounded to the millisecond, which is what the stores keep.
    #[expect(clippy::disallowed_methods, reason = "all other code asks a `Clock`")]
    pub fn now(&self) -> Timestamp {
        to_milliseconds(self.manual_time.as_ref().map_or_else(Timestamp::now, |time| *time.borrow()))
    }

    /// Moves a manual clock, and wakes the sleepers whose time has come. The system's clock ignores it.
    pub fn advance(&self, duration: SignedDuration) {
        if let Some(time) = &self.manual_time {
            time.send_modify(|time| *time = time.saturating_add(duration).unwrap_or(*time));
        }
    }

    /// Waits until this clock has moved on by `duration`.
    pub async fn sleep(&self, duration: Duration) {
        let Some(time) = &self.manual_time else {
            return tokio::time::sleep(duration).await;
        };
        let end = self.now().saturating_add(duration).unwrap_or(Timestamp::MAX);
        // This fails only when the sender is dropped, and `self` keeps it.
        _ = time.subscribe().wait_for(|now| *now >= end).await;
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_manual_clock_wakes_a_sleeper_only_when_its_time_has_come() {
        let clock = Clock::manual(Timestamp::UNIX_EPOCH);
        let mut sleep = Box::pin(clock.sleep(Duration::from_secs(60)));
        assert!((&mut sleep).now_or_never().is_none());

        clock.clone().advance(SignedDuration::from_secs(59));
        assert!((&mut sleep).now_or_never().is_none());

        clock.advance(SignedDuration::from_secs(1));
        assert!(sleep.now_or_never().is_some());
        assert_eq!(clock.now().as_second(), 60);
    }
}
