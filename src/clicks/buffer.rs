use std::{
    collections::HashMap,
    mem,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use parking_lot::Mutex;

use crate::{model::Clicks, store::LinkRef};

/// The most links with unwritten clicks, for each worker and for the writer. That is about 20 MB each, and is
/// reached only while the store accepts no writes.
const MAX_LINKS: usize = 200_000;

#[derive(Default)]
pub(super) struct Totals {
    pub by_link: HashMap<LinkRef, Clicks, foldhash::fast::RandomState>,
    /// The clicks that were not counted, because `by_link` was full and did not have their link.
    pub dropped: u64,
}

impl Totals {
    fn add(&mut self, link: &LinkRef, clicks: Clicks, max_links: usize) {
        if let Some(sum) = self.by_link.get_mut(link) {
            sum.add(clicks);
        } else if self.by_link.len() < max_links {
            self.by_link.insert(link.clone(), clicks);
        } else {
            self.dropped += clicks.people;
        }
    }
}

/// The click totals that the writer has not taken yet.
pub struct TotalsBuffer {
    max_links: usize,
    workers: Mutex<Vec<WorkerTotalsBuffer>>,
    /// The clicks that the writer has taken and the store has not confirmed.
    pub(super) unconfirmed_clicks: AtomicU64,
}

/// One worker thread's part of the buffer. Only the writer and a metrics scrape ever contend for its lock.
#[derive(Clone)]
pub struct WorkerTotalsBuffer {
    max_links: usize,
    totals: Arc<Mutex<Totals>>,
}

impl Default for TotalsBuffer {
    fn default() -> Self {
        Self::with_limit(MAX_LINKS)
    }
}

impl TotalsBuffer {
    pub fn with_limit(max_links: usize) -> Self {
        Self { max_links, workers: Mutex::default(), unconfirmed_clicks: AtomicU64::new(0) }
    }

    pub fn add_worker(&self) -> WorkerTotalsBuffer {
        let worker = WorkerTotalsBuffer { max_links: self.max_links, totals: Arc::default() };
        self.workers.lock().push(worker.clone());
        worker
    }

    /// The number of clicks by people that are not in the store yet.
    pub fn unwritten_clicks(&self) -> u64 {
        let clicks_of_worker = |worker: &WorkerTotalsBuffer| {
            worker.totals.lock().by_link.values().map(|clicks| clicks.people).sum::<u64>()
        };
        self.workers.lock().iter().map(clicks_of_worker).sum::<u64>()
            + self.unconfirmed_clicks.load(Ordering::Relaxed)
    }

    pub(super) fn drain_into(&self, all_totals: &mut Totals) {
        for worker in self.workers.lock().iter() {
            let totals = mem::take(&mut *worker.totals.lock());
            all_totals.dropped += totals.dropped;
            for (link, clicks) in &totals.by_link {
                all_totals.add(link, *clicks, self.max_links);
            }
        }
    }
}

impl WorkerTotalsBuffer {
    pub fn count(&self, link: &LinkRef, clicks: Clicks) {
        self.totals.lock().add(link, clicks, self.max_links);
    }
}
