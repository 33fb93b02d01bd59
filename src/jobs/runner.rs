//! Runs the due jobs of all queues on this node, a few at a time and in rotation.

use std::{convert::Infallible, panic::AssertUnwindSafe, time::Duration};

use futures_util::{FutureExt, StreamExt, stream::FuturesUnordered};
use parking_lot::Mutex;
use tokio::time::sleep;

use super::{
    job::{LEASE_DURATION, Next, SERVICE_QUEUE, Task},
    queue::{JobQueue, LeasedJob},
};
use crate::{error::Error, model::WorkspaceId, store::StoreResult};

const POLL_INTERVAL: Duration = Duration::from_secs(1);
const MAX_RUNNING_JOBS: usize = 6;

/// Does the work of the tasks.
pub trait JobHandler {
    /// Whether this node has the settings and the code that the task needs.
    fn can_run(&self, task: &Task) -> bool;

    /// A step should end within seconds where it can, so that other queues get their turn.
    fn run_step(&self, job: &LeasedJob) -> impl Future<Output = Result<Next, Error>>;
}

pub struct JobRunner<H> {
    queue: JobQueue,
    handler: H,
    state: Mutex<RunnerState>,
}

#[derive(Default)]
struct RunnerState {
    /// The queue of each job that this node is running.
    running: Vec<WorkspaceId>,
    /// The queue that was served last. The rotation continues with the next queue.
    last_served: i64,
}

impl<H: JobHandler> JobRunner<H> {
    pub fn new(queue: JobQueue, handler: H) -> Self {
        Self { queue, handler, state: Mutex::default() }
    }

    /// It may be dropped at any point. The jobs that it was running continue when their leases expire.
    pub async fn keep_running(&self) -> Infallible {
        let mut running = FuturesUnordered::new();
        let mut next_job = Box::pin(self.wait_for_job());
        loop {
            tokio::select! {
                job = &mut next_job, if running.len() < MAX_RUNNING_JOBS => {
                    running.push(self.run_and_log(job));
                    next_job.set(self.wait_for_job());
                }
                // The job that ended may have more to do at once.
                Some(()) = running.next() => self.queue.scheduled.notify_one(),
            }
        }
    }

    /// Runs steps, one at a time, until no job is due. Returns how many it ran.
    pub async fn run_due_jobs(&self) -> StoreResult<usize> {
        let mut steps = 0;
        while let Some(job) = self.lease_next().await? {
            self.run_and_log(job).await;
            steps += 1;
        }
        Ok(steps)
    }

    /// Runs one step of the job, renews its lease meanwhile, and stores what comes next.
    pub async fn run(&self, job: &LeasedJob) -> Result<(), Error> {
        // A job that panics is retried like one that fails. Otherwise it would stop each node that took it.
        let step = AssertUnwindSafe(self.handler.run_step(job)).catch_unwind();
        let result = tokio::select! {
            result = step => result.unwrap_or_else(|_| Err(Error::internal("the job panicked"))),
            () = self.renew_until_lost(job) => return Ok(()),
        };
        self.queue.release(job, result.as_ref().ok()).await?;
        result.map(drop)
    }

    async fn wait_for_job(&self) -> LeasedJob {
        loop {
            match self.lease_next().await {
                Ok(Some(job)) => return job,
                Ok(None) => {}
                Err(error) => error.report(),
            }
            tokio::select! {
                () = sleep(POLL_INTERVAL) => {}
                () = self.queue.scheduled.notified() => {}
            }
        }
    }

    async fn lease_next(&self) -> StoreResult<Option<LeasedJob>> {
        let mut queues = self.queue.due_queues().await?;
        {
            let state = self.state.lock();
            // One job at a time for each workspace, so that none can fill all of this node's slots.
            queues.retain(|(queue, _)| *queue == SERVICE_QUEUE || !state.running.contains(queue));
            queues.sort_by_key(|(queue, _)| (queue.0 <= state.last_served, queue.0));
        }
        for (queue, entry) in queues {
            match self.queue.lease_any(queue, entry, |task| self.handler.can_run(task)).await {
                Ok(Some(job)) => {
                    let mut state = self.state.lock();
                    state.running.push(queue);
                    state.last_served = queue.0;
                    return Ok(Some(job));
                }
                Ok(None) => {}
                // A queue on a dead Cluster node must not stop the others.
                Err(error) => error.report(),
            }
        }
        Ok(None)
    }

    async fn run_and_log(&self, job: LeasedJob) {
        match self.run(&job).await {
            Ok(()) => {}
            Err(Error::Store(cause)) => {
                cause.report();
                log::warn!(job = job.task.key().as_str(), cause:%; "the store failed a job, which will be retried");
            }
            Err(error) => {
                log::error!(job = job.task.key().as_str(), cause:? = error; "a job failed, and will be retried")
            }
        }
        let running = &mut self.state.lock().running;
        if let Some(index) = running.iter().position(|queue| *queue == job.queue) {
            running.swap_remove(index);
        }
    }

    async fn renew_until_lost(&self, job: &LeasedJob) {
        loop {
            self.queue.clock.sleep(LEASE_DURATION.unsigned_abs() / 3).await;
            match self.queue.renew(job).await {
                Ok(true) => {}
                Ok(false) => return,
                // While the store is unreachable, no other node can take the job either.
                Err(error) => error.report(),
            }
        }
    }
}
