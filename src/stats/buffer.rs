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

use super::Click;
use crate::model::WorkspaceId;

/// For one worker between two visits of the writer, which may be busy for seconds.
const MAX_WORKER_BYTES: usize = 32 << 20;

#[derive(Default)]
pub(super) struct Pages {
    pub by_workspace: HashMap<WorkspaceId, Vec<Click>>,
    pub bytes: usize,
}

#[derive(Default)]
pub struct ClickBuffer {
    workers: Mutex<Vec<Arc<Mutex<Pages>>>>,
    /// Set by the writer while it holds all that it may.
    is_full: AtomicBool,
    dropped: AtomicU64,
}

/// One worker's share. Only the writer, once a second, ever meets its lock.
#[derive(Clone)]
pub struct WorkerClickBuffer {
    pages: Arc<Mutex<Pages>>,
    click_buffer: Arc<ClickBuffer>,
}

impl ClickBuffer {
    pub fn add_worker(self: &Arc<Self>) -> WorkerClickBuffer {
        let pages = Arc::default();
        self.workers.lock().push(Arc::clone(&pages));
        WorkerClickBuffer { pages, click_buffer: Arc::clone(self) }
    }

    /// Clicks since the start that count in their link's total, and are missing from the stats.
    pub fn dropped(&self) -> u64 {
        self.dropped.load(Ordering::Relaxed)
    }

    pub(super) fn set_full(&self, is_full: bool) {
        self.is_full.store(is_full, Ordering::Relaxed);
    }

    pub(super) fn take(&self) -> Vec<Pages> {
        self.workers.lock().iter().map(|pages| mem::take(&mut *pages.lock())).collect()
    }
}

impl WorkerClickBuffer {
    pub fn add(&self, workspace: WorkspaceId, entry: Click) {
        let mut pages = self.pages.lock();
        if pages.bytes >= MAX_WORKER_BYTES || self.click_buffer.is_full.load(Ordering::Relaxed) {
            self.click_buffer.dropped.fetch_add(1, Ordering::Relaxed);
            return;
        }
        pages.bytes += entry.bytes();
        pages.by_workspace.entry(workspace).or_default().push(entry);
    }
}
