//! The click buffer: the clicks that wait in memory to be added to the daily records.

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

/// The most that one worker may buffer before the writer takes its clicks. The writer may be busy for
/// seconds.
const MAX_WORKER_BYTES: usize = 32 << 20;

#[derive(Default)]
pub(super) struct BufferedClicks {
    pub by_workspace: HashMap<WorkspaceId, Vec<Click>>,
    pub bytes: usize,
}

#[derive(Default)]
pub struct ClickBuffer {
    workers: Mutex<Vec<Arc<Mutex<BufferedClicks>>>>,
    /// The writer sets this while it has reached its own memory limit.
    is_full: AtomicBool,
    dropped: AtomicU64,
}

/// One worker thread's part of the buffer. Only the writer contends for its lock, once a second.
#[derive(Clone)]
pub struct WorkerClickBuffer {
    buffered: Arc<Mutex<BufferedClicks>>,
    click_buffer: Arc<ClickBuffer>,
}

impl ClickBuffer {
    pub fn add_worker(self: &Arc<Self>) -> WorkerClickBuffer {
        let buffered = Arc::default();
        self.workers.lock().push(Arc::clone(&buffered));
        WorkerClickBuffer { buffered, click_buffer: Arc::clone(self) }
    }

    /// How many clicks were dropped since the node started. They count in their link's total, but are missing
    /// from the stats.
    pub fn dropped(&self) -> u64 {
        self.dropped.load(Ordering::Relaxed)
    }

    pub(super) fn set_full(&self, is_full: bool) {
        self.is_full.store(is_full, Ordering::Relaxed);
    }

    pub(super) fn take(&self) -> Vec<BufferedClicks> {
        self.workers.lock().iter().map(|buffered| mem::take(&mut *buffered.lock())).collect()
    }
}

impl WorkerClickBuffer {
    pub fn add(&self, workspace: WorkspaceId, click: Click) {
        let mut buffered = self.buffered.lock();
        if buffered.bytes >= MAX_WORKER_BYTES || self.click_buffer.is_full.load(Ordering::Relaxed) {
            self.click_buffer.dropped.fetch_add(1, Ordering::Relaxed);
            return;
        }
        buffered.bytes += click.bytes();
        buffered.by_workspace.entry(workspace).or_default().push(click);
    }
}
