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

/// For each worker and for the writer; some 20 MB each. Reached only while the store takes no writes.
const MAX_LINKS: usize = 200_000;

#[derive(Default)]
pub(super) struct Counts {
    pub by_link: HashMap<LinkRef, Clicks, foldhash::fast::RandomState>,
    /// Clicks on further links once it was full.
    pub dropped: u64,
}

impl Counts {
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

/// The clicks that have not been handed to the writer yet.
pub struct TotalsBuffer {
    max_links: usize,
    workers: Mutex<Vec<WorkerTotalsBuffer>>,
    /// Handed to the writer, and not confirmed by the store.
    pub(super) with_writer: AtomicU64,
}

/// One worker's share. Only the writer's swap and a scrape ever meet its lock.
#[derive(Clone)]
pub struct WorkerTotalsBuffer {
    max_links: usize,
    counts: Arc<Mutex<Counts>>,
}

impl Default for TotalsBuffer {
    fn default() -> Self {
        Self::with_limit(MAX_LINKS)
    }
}

impl TotalsBuffer {
    pub fn with_limit(max_links: usize) -> Self {
        Self { max_links, workers: Mutex::default(), with_writer: AtomicU64::new(0) }
    }

    pub fn add_worker(&self) -> WorkerTotalsBuffer {
        let worker = WorkerTotalsBuffer { max_links: self.max_links, counts: Arc::default() };
        self.workers.lock().push(worker.clone());
        worker
    }

    /// People's clicks that the store does not have yet.
    pub fn waiting(&self) -> u64 {
        let of_worker = |worker: &WorkerTotalsBuffer| {
            worker.counts.lock().by_link.values().map(|clicks| clicks.people).sum::<u64>()
        };
        self.workers.lock().iter().map(of_worker).sum::<u64>() + self.with_writer.load(Ordering::Relaxed)
    }

    pub(super) fn empty_into(&self, total: &mut Counts) {
        for worker in self.workers.lock().iter() {
            let counts = mem::take(&mut *worker.counts.lock());
            total.dropped += counts.dropped;
            for (link, clicks) in &counts.by_link {
                total.add(link, *clicks, self.max_links);
            }
        }
    }
}

impl WorkerTotalsBuffer {
    pub fn count(&self, link: &LinkRef, clicks: Clicks) {
        self.counts.lock().add(link, clicks, self.max_links);
    }
}
