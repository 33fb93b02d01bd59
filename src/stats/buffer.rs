//! The clicks that are not in the stored sums yet.

use std::{
    mem,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
};

use foldhash::HashMap;
use parking_lot::Mutex;

use super::Entry;
use crate::model::WorkspaceId;

/// For one worker between two visits of the writer, which may be busy for seconds.
const MAX_WORKER_BYTES: usize = 32 << 20;

#[derive(Default)]
pub(super) struct Pages {
    pub by_workspace: HashMap<WorkspaceId, Vec<Entry>>,
    pub bytes: usize,
}

#[derive(Default)]
pub struct Journal {
    workers: Mutex<Vec<Arc<Mutex<Pages>>>>,
    /// Set by the writer while it holds all that it may.
    is_full: AtomicBool,
    given_up: AtomicU64,
}

/// One worker's share. Only the writer, once a second, ever meets its lock.
#[derive(Clone)]
pub struct WorkerJournal {
    pages: Arc<Mutex<Pages>>,
    journal: Arc<Journal>,
}

impl Journal {
    pub fn add_worker(self: &Arc<Self>) -> WorkerJournal {
        let pages = Arc::default();
        self.workers.lock().push(Arc::clone(&pages));
        WorkerJournal { pages, journal: Arc::clone(self) }
    }

    /// Clicks since the start that count in their link's total, and are missing from the stats.
    pub fn given_up(&self) -> u64 {
        self.given_up.load(Ordering::Relaxed)
    }

    pub(super) fn set_full(&self, is_full: bool) {
        self.is_full.store(is_full, Ordering::Relaxed);
    }

    pub(super) fn take(&self) -> Vec<Pages> {
        self.workers.lock().iter().map(|pages| mem::take(&mut *pages.lock())).collect()
    }
}

impl WorkerJournal {
    pub fn add(&self, workspace: WorkspaceId, entry: Entry) {
        let mut pages = self.pages.lock();
        if pages.bytes >= MAX_WORKER_BYTES || self.journal.is_full.load(Ordering::Relaxed) {
            self.journal.given_up.fetch_add(1, Ordering::Relaxed);
            return;
        }
        pages.bytes += entry.bytes();
        pages.by_workspace.entry(workspace).or_default().push(entry);
    }
}
