use std::{
    collections::{HashMap, VecDeque},
    convert::Infallible,
    mem,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::{TotalsBuffer, buffer::Totals};
use crate::{
    model::random_id,
    store::{ClickBatch, ClickStore, Partition, StoreResult},
    support::plural,
    telemetry::{LogThrottle, counters},
};

const INTERVAL: Duration = Duration::from_secs(1);
/// The interval when there are more than `MANY_LINKS` to write. A longer interval saves writes, because a
/// link costs the same to write for one click as for many.
const BUSY_INTERVAL: Duration = Duration::from_millis(1500);
/// The longest time from a click until it is in the store. The manual promises two seconds.
const MAX_DELAY: Duration = Duration::from_millis(1800);
const MANY_LINKS: usize = 2000;
const RETRY_PAUSE: Duration = Duration::from_millis(100);
/// The number of links in a batch. It is small enough that a batch delays the store's other callers by only a
/// few milliseconds.
const BATCH_SIZE: usize = 500;

static LOG_THROTTLE: LogThrottle = LogThrottle::new();

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("stopped with up to {} unwritten, because the store did not accept writes", plural::count(*.0, "click"))]
pub struct UnwrittenClicks(pub u64);

pub struct TotalsWriter {
    store: Arc<dyn ClickStore>,
    totals_buffer: Arc<TotalsBuffer>,
    writer_id: i64,
    last_batch_number: i64,
    /// The number of links that had clicks at the last write.
    links_last_time: usize,
    /// Each partition's batches, oldest first. A batch stays here, unchanged, until the store confirms it.
    unconfirmed: HashMap<Partition, VecDeque<ClickBatch>>,
    /// Newer clicks for the partitions whose writes are failing. They are summed here, so an outage does not
    /// pile up batches.
    unbatched: Totals,
}

impl TotalsWriter {
    pub fn new(store: Arc<dyn ClickStore>, totals_buffer: Arc<TotalsBuffer>) -> Self {
        Self {
            store,
            totals_buffer,
            writer_id: random_id(),
            last_batch_number: 0,
            links_last_time: 0,
            unconfirmed: HashMap::new(),
            unbatched: Totals::default(),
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
            while self.write().await.is_err() || !self.unbatched.by_link.is_empty() {
                sleep(RETRY_PAUSE).await;
            }
        };
        timeout(time, until_written).await.map_err(|_| UnwrittenClicks(self.unwritten()))
    }

    fn unwritten(&self) -> u64 {
        let batched =
            self.unconfirmed.values().flatten().flat_map(|batch| &batch.counts).map(|(_, clicks)| clicks);
        batched.chain(self.unbatched.by_link.values()).map(|clicks| clicks.people).sum()
    }

    /// Writes each partition independently, so a Cluster shard that is down delays only the clicks of its own
    /// links.
    pub async fn write(&mut self) -> StoreResult<()> {
        self.make_batches();
        self.totals_buffer.unconfirmed_clicks.store(self.unwritten(), Ordering::Relaxed);
        let mut queues = Vec::from_iter(self.unconfirmed.values_mut());
        let mut outcome = Ok(());
        while !queues.is_empty() {
            let oldest_batches: Vec<_> = queues.iter().filter_map(|queue| queue.front()).collect();
            let results = self.store.add_clicks(&oldest_batches).await;
            // A partition's batches must arrive in order, so its first error ends its writes for now.
            let mut unfinished = Vec::new();
            for (queue, result) in queues.into_iter().zip(results) {
                if let Err(error) = result {
                    outcome = Err(error);
                    continue;
                }
                queue.pop_front();
                if !queue.is_empty() {
                    unfinished.push(queue);
                }
            }
            queues = unfinished;
        }
        self.totals_buffer.unconfirmed_clicks.store(self.unwritten(), Ordering::Relaxed);
        outcome
    }

    fn make_batches(&mut self) {
        self.unconfirmed.retain(|_, batches| !batches.is_empty());
        self.totals_buffer.drain_into(&mut self.unbatched);
        let Totals { by_link, dropped } = mem::take(&mut self.unbatched);
        self.links_last_time = by_link.len();
        counters::CLICKS_DROPPED.add(dropped);
        if dropped > 0 && LOG_THROTTLE.allow() {
            log::error!(clicks = dropped; "clicks were not counted, because the totals buffer was full");
        }
        let mut partitions: HashMap<Partition, Vec<_>> = HashMap::new();
        for (link, clicks) in by_link {
            let partition = self.store.partition(&link);
            if self.unconfirmed.contains_key(&partition) {
                self.unbatched.by_link.insert(link, clicks);
            } else {
                partitions.entry(partition).or_default().push((link, clicks));
            }
        }
        for (partition, mut counts) in partitions {
            // Sorting by key makes a batch touch neighbouring rows, and makes all nodes lock rows in the same
            // order.
            counts.sort_unstable_by(|(one, _), (other, _)| one.cmp(other));
            for chunk in counts.chunks(BATCH_SIZE) {
                self.last_batch_number += 1;
                let batch = ClickBatch {
                    partition,
                    writer: self.writer_id,
                    number: self.last_batch_number,
                    counts: chunk.to_vec(),
                };
                self.unconfirmed.entry(partition).or_default().push_back(batch);
            }
        }
    }
}
