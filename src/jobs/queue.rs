//! Schedules jobs and leases them. Each workspace has its own queue, so its jobs delay no other's.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use tokio::sync::Notify;

use super::{
    job::{Job, Lease, Next, Task, later},
    queue_index::{self, QueueEntry},
};
use crate::{
    model::WorkspaceId,
    store::{
        Repair, Store, StoreError, StoreResult, Table,
        collections::{self, JOB_QUEUES, JOBS},
    },
    support::clock::Clock,
};

const PAGE_SIZE: u16 = 100;

#[derive(Clone)]
pub struct JobQueue {
    store: Arc<dyn Store>,
    pub(super) clock: Clock,
    /// Wakes this node's runner, so that it need not wait for its next poll.
    pub(super) scheduled: Arc<Notify>,
}

/// A job that this node may run until its lease expires.
#[derive(Debug)]
pub struct LeasedJob {
    pub queue: WorkspaceId,
    pub task: Task,
    /// How many of its steps in a row have failed.
    pub failures: u32,
    lease: Lease,
}

impl JobQueue {
    pub fn new(store: Arc<dyn Store>, clock: Clock) -> Self {
        Self { store, clock, scheduled: Arc::default() }
    }

    /// Makes sure that the task runs within `delay`. If the queue has the job already, it keeps its progress.
    pub async fn schedule(&self, queue: WorkspaceId, task: &Task, delay: Duration) -> StoreResult<()> {
        let now = self.clock.now();
        let due = later(now, delay);
        queue_index::mark_due(&*self.store, queue, due, now).await?;
        let schedule = |job: Option<Job>| {
            Ok::<_, StoreError>(Some(job.map_or_else(|| Job::new(task, due), |job| job.due_by(due))))
        };
        self.table(queue).update(&task.key(), schedule).await?;
        self.scheduled.notify_one();
        Ok(())
    }

    /// Like [`Self::schedule`], but only if the job or its queue's index entry is missing.
    pub async fn schedule_if_lost(
        &self,
        queue: WorkspaceId,
        task: &Task,
        delay: Duration,
    ) -> StoreResult<()> {
        let has_job = self.table(queue).get(&task.key()).await?.is_some();
        if has_job && queue_index::get(&*self.store, queue).await?.is_some() {
            return Ok(());
        }
        self.schedule(queue, task, delay).await
    }

    /// Leases the queue's job for this task. `None` if it is not there, not due, or running elsewhere.
    pub async fn lease(&self, queue: WorkspaceId, task: &Task) -> StoreResult<Option<LeasedJob>> {
        let now = self.clock.now();
        let lease = Lease::new(now);
        let take = |job: Option<Job>| {
            Ok::<_, StoreError>(
                job.map(|job| if job.available_at() <= now { job.leased(lease) } else { job }),
            )
        };
        let job = self.table(queue).update(&task.key(), take).await?.filter(|job| job.is_leased_with(lease));
        Ok(job.and_then(|job| Some(LeasedJob { queue, task: job.task()?, failures: job.failures, lease })))
    }

    /// The queues that may have an available job.
    pub(super) async fn due_queues(&self) -> StoreResult<Vec<(WorkspaceId, QueueEntry)>> {
        let mut queues = queue_index::all(&*self.store).await?;
        let now = self.clock.now();
        queues.retain(|(_, entry)| entry.due <= now);
        Ok(queues)
    }

    /// Leases an available job that `can_run` accepts. If there is none, it postpones the queue's index entry.
    pub(super) async fn lease_any(
        &self,
        queue: WorkspaceId,
        entry: QueueEntry,
        can_run: impl Fn(&Task) -> bool,
    ) -> StoreResult<Option<LeasedJob>> {
        let now = self.clock.now();
        let mut next_available: Option<Timestamp> = None;
        let mut after = String::new();
        loop {
            let page = self.table(queue).page("", &after, PAGE_SIZE).await?;
            let is_last_page = page.len() < usize::from(PAGE_SIZE);
            for (key, job) in page {
                if job.available_at() <= now
                    && let Some(task) = job.task().filter(&can_run)
                    && let Some(leased) = self.lease(queue, &task).await?
                {
                    return Ok(Some(leased));
                }
                next_available = next_available.into_iter().chain([job.available_at()]).min();
                after = key;
            }
            if is_last_page {
                queue_index::postpone(&*self.store, queue, entry, next_available, now).await?;
                return Ok(None);
            }
        }
    }

    /// False if the lease has passed to another node, or the job was removed.
    pub(super) async fn renew(&self, job: &LeasedJob) -> StoreResult<bool> {
        let stored = self.change_leased(job, |stored| Some(stored.renewed(self.clock.now()))).await?;
        Ok(stored.is_some_and(|stored| stored.is_leased_with(job.lease)))
    }

    /// Ends the lease. `next` is `None` after a step that failed.
    pub(super) async fn release(&self, job: &LeasedJob, next: Option<&Next>) -> StoreResult<()> {
        let now = self.clock.now();
        let release = |stored: Job| match next {
            Some(next) => stored.succeeded(next, now),
            None => Some(stored.failed(now)),
        };
        // Until now the index may point to the end of the lease. If this node dies here, the job runs then.
        if let Some(stored) = self.change_leased(job, release).await? {
            queue_index::mark_due(&*self.store, job.queue, stored.available_at(), now).await?;
        }
        Ok(())
    }

    /// Adds the index entries that are missing. A runner removes those of empty queues by itself.
    pub async fn repair_index(&self, repair: &mut Repair) -> StoreResult<()> {
        for name in self.store.collections().await? {
            let Some((&JOBS, Some(id))) = collections::identify(&name) else { continue };
            let queue = WorkspaceId(id);
            let has_entry = queue_index::get(&*self.store, queue).await?.is_some();
            if !has_entry && self.table(queue).count().await? > 0 {
                repair.count_added(&JOB_QUEUES.single(), 1);
                if !repair.dry_run {
                    let now = self.clock.now();
                    queue_index::mark_due(&*self.store, queue, now, now).await?;
                }
            }
        }
        Ok(())
    }

    /// Changes the job only while it has this lease. Returns the job as it is stored afterwards.
    async fn change_leased(
        &self,
        job: &LeasedJob,
        change: impl Fn(Job) -> Option<Job>,
    ) -> StoreResult<Option<Job>> {
        let change_if_leased = |stored: Option<Job>| {
            Ok(stored.and_then(
                |stored| if stored.is_leased_with(job.lease) { change(stored) } else { Some(stored) },
            ))
        };
        self.table(job.queue).update(&job.task.key(), change_if_leased).await
    }

    fn table(&self, queue: WorkspaceId) -> Table<'_, Job> {
        Table::new(&*self.store, JOBS.of_workspace(queue))
    }
}
