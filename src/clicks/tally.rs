use std::{collections::HashMap, mem, sync::Arc};

use parking_lot::Mutex;

use crate::store::ClickTarget;

/// For each worker; some 15 MB. It is reached only while the store takes no writes.
const MAX_LINKS: usize = 200_000;

#[derive(Default)]
pub(super) struct Counts {
    pub by_link: HashMap<ClickTarget, u64, foldhash::fast::RandomState>,
    /// Clicks on further links once the tally was full.
    pub dropped: u64,
}

/// The clicks that have not been handed to the writer yet.
pub struct Tally {
    max_links: usize,
    workers: Mutex<Vec<WorkerTally>>,
}

/// One worker's share. Only the writer's swap, once a second, ever meets its lock.
#[derive(Clone)]
pub struct WorkerTally {
    max_links: usize,
    counts: Arc<Mutex<Counts>>,
}

impl Default for Tally {
    fn default() -> Self {
        Self::with_limit(MAX_LINKS)
    }
}

impl Tally {
    pub fn with_limit(max_links: usize) -> Self {
        Self { max_links, workers: Mutex::default() }
    }

    pub fn add_worker(&self) -> WorkerTally {
        let worker = WorkerTally { max_links: self.max_links, counts: Arc::default() };
        self.workers.lock().push(worker.clone());
        worker
    }

    pub(super) fn take(&self) -> Counts {
        let mut total = Counts::default();
        for worker in self.workers.lock().iter() {
            let counts = mem::take(&mut *worker.counts.lock());
            total.dropped += counts.dropped;
            total.by_link.reserve(counts.by_link.len());
            for (target, count) in counts.by_link {
                *total.by_link.entry(target).or_default() += count;
            }
        }
        total
    }
}

impl WorkerTally {
    pub fn count(&self, target: &ClickTarget) {
        let mut counts = self.counts.lock();
        if let Some(count) = counts.by_link.get_mut(target) {
            *count += 1;
        } else if counts.by_link.len() < self.max_links {
            counts.by_link.insert(target.clone(), 1);
        } else {
            counts.dropped += 1;
        }
    }
}
