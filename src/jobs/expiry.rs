//! `DELETE_EXPIRED_AFTER`.

use std::{convert::Infallible, time::Duration};

use jiff::SignedDuration;
use tokio::time::{Instant, sleep};

use crate::service::Service;

/// The walk rests this many times as long as it works, and again after its end.
const REST: u32 = 9;
const SHORTEST_BREAK: Duration = Duration::from_secs(2);
const LONGEST_BREAK: Duration = Duration::from_secs(60 * 60);
/// In a row. Then the walk starts over, since a failover may have spoiled its cursor.
const MAX_FAILURES: u32 = 30;

impl Service {
    /// Walks all links, since no index has their dates. Nodes need not take turns: a link is deleted
    /// only if it is unchanged, so one whose date was just put off stays.
    pub async fn keep_deleting_expired(&self, grace: SignedDuration) -> Infallible {
        let mut rest = SHORTEST_BREAK;
        loop {
            sleep(rest).await;
            let began = Instant::now();
            let mut cursor = Some(String::new());
            let mut failures = 0;
            while let Some(at) = cursor.as_deref().filter(|_| failures < MAX_FAILURES) {
                let step_began = Instant::now();
                match self.links.cleanup.delete_expired_batch(at, grace).await {
                    Ok(next) => (cursor, failures) = (next, 0),
                    Err(error) => {
                        error.report();
                        failures += 1;
                    }
                }
                sleep(if failures > 0 { SHORTEST_BREAK } else { step_began.elapsed() * REST }).await;
            }
            rest = if cursor.is_none() {
                (began.elapsed() * REST).clamp(SHORTEST_BREAK, LONGEST_BREAK)
            } else {
                SHORTEST_BREAK
            };
        }
    }
}
