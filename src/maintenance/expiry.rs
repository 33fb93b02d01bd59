//! The job behind `DELETE_EXPIRED_AFTER`. It scans all links, slowly enough not to disturb redirects.

use std::time::Duration;

use jiff::SignedDuration;
use tokio::time::{Instant, sleep};

use super::STEP_DURATION;
use crate::{
    error::Error,
    jobs::{FAILURES_BEFORE_RESTART, Next, Task},
    service::Service,
};

/// The scan pauses this many times as long as it works, after each batch and again after its end.
const PAUSE_FACTOR: u32 = 9;
const SHORTEST_INTERVAL: Duration = Duration::from_secs(2);
const LONGEST_INTERVAL: Duration = Duration::from_secs(60 * 60);

pub async fn delete_expired_step(
    service: &Service,
    grace: SignedDuration,
    cursor: &str,
    scan_seconds: u64,
    failures: u32,
) -> Result<Next, Error> {
    let start = Instant::now();
    let scan_time = || Duration::from_secs(scan_seconds).saturating_add(start.elapsed());
    let mut cursor = if failures < FAILURES_BEFORE_RESTART { cursor.to_owned() } else { String::new() };
    while start.elapsed() < STEP_DURATION {
        let batch_start = Instant::now();
        let next = service.links.cleanup.delete_expired_batch(&cursor, grace).await?;
        let pause = batch_start.elapsed() * PAUSE_FACTOR;
        let Some(next) = next else {
            let delay = scan_time().saturating_mul(PAUSE_FACTOR).clamp(SHORTEST_INTERVAL, LONGEST_INTERVAL);
            return Ok(Next::RunAgain {
                task: Task::DeleteExpired { cursor: String::new(), scan_seconds: 0 },
                delay,
            });
        };
        cursor = next;
        sleep(pause).await;
    }
    Ok(Next::continue_with(Task::DeleteExpired { cursor, scan_seconds: scan_time().as_secs() }))
}
