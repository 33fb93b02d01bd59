use std::{
    collections::{HashMap, VecDeque},
    convert::Infallible,
    mem,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::{TotalsBuffer, buffer::Counts};
use crate::{
    model::random_id,
    store::{ClickBatch, ClickStore, Partition, StoreResult},
    support::plural,
    telemetry::{LogThrottle, counters},
};

const INTERVAL: Duration = Duration::from_secs(1);
/// A link costs the same to write for one click as for many.
const BUSY_INTERVAL: Duration = Duration::from_millis(1500);
/// From a click until the store has it. Two seconds are promised.
const MAX_DELAY: Duration = Duration::from_millis(1800);
const MANY_LINKS: usize = 2000;
const RETRY_PAUSE: Duration = Duration::from_millis(100);
/// Small enough that a batch holds up the store's other callers for a few milliseconds only.
const LINKS_IN_A_BATCH: usize = 500;

static LOG_THROTTLE: LogThrottle = LogThrottle::new();

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("stopped with up to {} unwritten, because the store did not accept writes", plural::count(*.0, "click"))]
pub struct UnwrittenClicks(pub u64);

pub struct TotalsWriter {
    store: Arc<dyn ClickStore>,
    totals_buffer: Arc<TotalsBuffer>,
    id: i64,
    last_batch: i64,
    links_last_time: usize,
    /// A batch stays here, unchanged, until the store confirms it.
    waiting: HashMap<Partition, VecDeque<ClickBatch>>,
    /// Newer clicks of the lanes that are failing. Here they add up without growing.
    held_back: Counts,
}

impl TotalsWriter {
    pub fn new(store: Arc<dyn ClickStore>, totals_buffer: Arc<TotalsBuffer>) -> Self {
        Self {
            store,
            totals_buffer,
            id: random_id(),
            last_batch: 0,
            links_last_time: 0,
            waiting: HashMap::new(),
            held_back: Counts::default(),
        }
    }

    /// May be dropped at any point without losing a click.
    pub async fn keep_writing(&mut self) -> Infallible {
        let mut next = Instant::now();
        loop {
            sleep_until(next).await;
            let start = Instant::now();
            self.write().await.unwrap_or_else(|error| error.report());
            let longest = MAX_DELAY.saturating_sub(start.elapsed()).clamp(INTERVAL, BUSY_INTERVAL);
            next = start + if self.links_last_time > MANY_LINKS { longest } else { INTERVAL };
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
        self.totals_buffer.with_writer.store(self.unwritten(), Ordering::Relaxed);
        let mut partitions = Vec::from_iter(self.waiting.values_mut());
        let mut outcome = Ok(());
        while !partitions.is_empty() {
            let firsts: Vec<_> = partitions.iter().filter_map(|batches| batches.front()).collect();
            let mut results = self.store.add_clicks(&firsts).await.into_iter();
            partitions.retain_mut(|batches| match results.next() {
                Some(Ok(())) => batches.pop_front().is_some() && !batches.is_empty(),
                failure => {
                    outcome = failure.unwrap_or(Ok(()));
                    false
                }
            });
        }
        self.totals_buffer.with_writer.store(self.unwritten(), Ordering::Relaxed);
        outcome
    }

    fn make_batches(&mut self) {
        self.waiting.retain(|_, batches| !batches.is_empty());
        self.totals_buffer.empty_into(&mut self.held_back);
        let Counts { by_link, dropped } = mem::take(&mut self.held_back);
        self.links_last_time = by_link.len();
        counters::CLICKS_DROPPED.add(dropped);
        if dropped > 0 && LOG_THROTTLE.allow() {
            log::error!(clicks = dropped; "clicks were not counted, because the totals buffer was full");
        }
        let mut partitions: HashMap<Partition, Vec<_>> = HashMap::new();
        for (link, clicks) in by_link {
            match self.store.partition(&link) {
                partition if self.waiting.contains_key(&partition) => {
                    _ = self.held_back.by_link.insert(link, clicks)
                }
                partition => partitions.entry(partition).or_default().push((link, clicks)),
            }
        }
        for (partition, mut counts) in partitions {
            // In key order, a batch touches neighbouring rows, and nodes lock rows in the same order.
            counts.sort_unstable_by(|(one, _), (other, _)| one.cmp(other));
            for chunk in counts.chunks(LINKS_IN_A_BATCH) {
                self.last_batch += 1;
                let batch = ClickBatch {
                    partition,
                    writer: self.id,
                    number: self.last_batch,
                    counts: chunk.to_vec(),
                };
                self.waiting.entry(partition).or_default().push_back(batch);
            }
        }
    }
}
