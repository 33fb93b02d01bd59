use std::{collections::VecDeque, convert::Infallible, sync::Arc, time::Duration};

use tokio::time::{MissedTickBehavior, interval, sleep, timeout};

use super::Tally;
use crate::store::{ClickBatch, ClickStore, StoreResult};

const INTERVAL: Duration = Duration::from_secs(1);
const RETRY_PAUSE: Duration = Duration::from_millis(100);
/// Small enough that a batch holds up the store's other callers for a few milliseconds only.
const LINKS_IN_A_BATCH: usize = 500;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("stopped with up to {0} clicks unwritten, because the store did not take them")]
pub struct UnwrittenClicks(pub u64);

pub struct ClickWriter {
    store: Arc<dyn ClickStore>,
    tally: Arc<Tally>,
    id: i64,
    last_batch: i64,
    /// A batch stays here, unchanged, until the store confirms it.
    waiting: VecDeque<ClickBatch>,
}

impl ClickWriter {
    pub fn new(store: Arc<dyn ClickStore>, tally: Arc<Tally>) -> Self {
        Self { store, tally, id: rand::random_range(0..i64::MAX), last_batch: 0, waiting: VecDeque::new() }
    }

    /// May be dropped at any point without losing a click.
    pub async fn keep_writing(&mut self) -> Infallible {
        let mut ticks = interval(INTERVAL);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut was_failing = false;
        loop {
            ticks.tick().await;
            let outcome = self.write().await;
            if let Err(error) = &outcome
                && !was_failing
            {
                error.report();
            }
            was_failing = outcome.is_err();
        }
    }

    /// Writes what is left, trying again for as long as `time` allows.
    pub async fn finish(mut self, time: Duration) -> Result<(), UnwrittenClicks> {
        let until_written = async {
            while self.write().await.is_err() {
                sleep(RETRY_PAUSE).await;
            }
        };
        timeout(time, until_written).await.map_err(|_| {
            self.collect();
            UnwrittenClicks(self.waiting.iter().flat_map(|batch| &batch.counts).map(|(_, count)| count).sum())
        })
    }

    /// While old batches fail, new clicks stay in the tally, where they add up without growing.
    pub async fn write(&mut self) -> StoreResult<()> {
        self.send_waiting().await?;
        self.collect();
        self.send_waiting().await
    }

    async fn send_waiting(&mut self) -> StoreResult<()> {
        while let Some(batch) = self.waiting.front() {
            self.store.add_clicks(batch).await?;
            self.waiting.pop_front();
        }
        Ok(())
    }

    fn collect(&mut self) {
        let counts = self.tally.take();
        if counts.dropped > 0 {
            log::error!(clicks = counts.dropped; "clicks were not counted, because the tally was full");
        }
        // In key order, a batch touches neighbouring rows, and nodes lock rows in the same order.
        let mut counts: Vec<_> = counts.by_link.into_iter().collect();
        counts.sort_unstable();
        for chunk in counts.chunks(LINKS_IN_A_BATCH) {
            self.last_batch += 1;
            self.waiting.push_back(ClickBatch {
                writer: self.id,
                number: self.last_batch,
                counts: chunk.to_vec(),
            });
        }
    }
}
