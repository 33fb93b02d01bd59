use std::{
    collections::{HashMap, VecDeque},
    convert::Infallible,
    mem,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use futures_util::future::join_all;
use tokio::time::{MissedTickBehavior, interval, sleep, timeout};

use super::{Tally, tally::Counts};
use crate::{
    model::random_id,
    store::{ClickBatch, ClickStore, Lane, StoreResult},
    telemetry::{Quiet, counters},
};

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
    waiting: HashMap<Lane, VecDeque<ClickBatch>>,
    /// Newer clicks of the lanes that are failing. Here they add up without growing.
    held_back: Counts,
}

impl ClickWriter {
    pub fn new(store: Arc<dyn ClickStore>, tally: Arc<Tally>) -> Self {
        Self {
            store,
            tally,
            id: random_id(),
            last_batch: 0,
            waiting: HashMap::new(),
            held_back: Counts::default(),
        }
    }

    /// May be dropped at any point without losing a click.
    pub async fn keep_writing(&mut self) -> Infallible {
        let mut ticks = interval(INTERVAL);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            ticks.tick().await;
            if let Err(error) = self.write().await {
                error.report();
            }
        }
    }

    /// Writes what is left, trying again for as long as `time` allows.
    pub async fn finish(mut self, time: Duration) -> Result<(), UnwrittenClicks> {
        let until_written = async {
            while self.write().await.is_err() || !self.held_back.by_link.is_empty() {
                sleep(RETRY_PAUSE).await;
            }
        };
        timeout(time, until_written).await.map_err(|_| UnwrittenClicks(self.unwritten()))
    }

    fn unwritten(&self) -> u64 {
        let batched =
            self.waiting.values().flatten().flat_map(|batch| &batch.counts).map(|(_, clicks)| clicks);
        batched.chain(self.held_back.by_link.values()).map(|clicks| clicks.people).sum()
    }

    /// Each lane goes its own way, so a dead Cluster node holds up only its own links' clicks.
    pub async fn write(&mut self) -> StoreResult<()> {
        self.make_batches();
        self.tally.with_writer.store(self.unwritten(), Ordering::Relaxed);
        let store = &*self.store;
        let outcomes = join_all(self.waiting.values_mut().map(|batches| send(store, batches))).await;
        self.tally.with_writer.store(self.unwritten(), Ordering::Relaxed);
        outcomes.into_iter().collect()
    }

    fn make_batches(&mut self) {
        self.waiting.retain(|_, batches| !batches.is_empty());
        self.tally.empty_into(&mut self.held_back);
        let Counts { by_link, dropped } = mem::take(&mut self.held_back);
        counters::CLICKS_GIVEN_UP.add(dropped);
        static QUIET: Quiet = Quiet::new();
        if dropped > 0 && QUIET.may_speak() {
            log::error!(clicks = dropped; "clicks were not counted, because the tally was full");
        }
        let mut lanes: HashMap<Lane, Vec<_>> = HashMap::new();
        for (link, clicks) in by_link {
            match self.store.lane(&link) {
                lane if self.waiting.contains_key(&lane) => _ = self.held_back.by_link.insert(link, clicks),
                lane => lanes.entry(lane).or_default().push((link, clicks)),
            }
        }
        for (lane, mut counts) in lanes {
            // In key order, a batch touches neighbouring rows, and nodes lock rows in the same order.
            counts.sort_unstable_by(|(one, _), (other, _)| one.cmp(other));
            for chunk in counts.chunks(LINKS_IN_A_BATCH) {
                self.last_batch += 1;
                let batch =
                    ClickBatch { lane, writer: self.id, number: self.last_batch, counts: chunk.to_vec() };
                self.waiting.entry(lane).or_default().push_back(batch);
            }
        }
    }
}

async fn send(store: &dyn ClickStore, batches: &mut VecDeque<ClickBatch>) -> StoreResult<()> {
    while let Some(batch) = batches.front() {
        store.add_clicks(batch).await?;
        batches.pop_front();
    }
    Ok(())
}
