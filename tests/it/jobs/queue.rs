//! Leases, retries and fairness, with handlers that only record their calls.

use std::{future::pending, sync::Arc, time::Duration};

use futures_util::future::join_all;
use jiff::SignedDuration;
use parking_lot::Mutex;
use waypost::{
    error::Error,
    jobs::{JobHandler, JobQueue, JobRunner, LEASE_DURATION, LeasedJob, Next, Task},
    model::WorkspaceId,
    store::collections::{JOB_QUEUES, JOBS},
};

use crate::support::{backend::Backend, eventually, fake_store::FakeStore, node::Node};

on_every_store!(one_of_many_nodes_gets_the_lease, a_job_continues_where_a_dead_node_left_it);

const ACME: WorkspaceId = WorkspaceId(1);
const RIVAL: WorkspaceId = WorkspaceId(2);
const SECOND: SignedDuration = SignedDuration::from_secs(1);

fn task(after: &str) -> Task {
    Task::Compact { after: after.to_owned() }
}

type Calls = Arc<Mutex<Vec<(WorkspaceId, Task)>>>;

/// `respond` returns `None` for a step that never ends.
struct Recorder<F> {
    calls: Calls,
    respond: F,
}

impl<F: Fn(&LeasedJob) -> Option<Result<Next, Error>>> JobHandler for Recorder<F> {
    fn can_run(&self, _: &Task) -> bool {
        true
    }

    async fn run_step(&self, job: &LeasedJob) -> Result<Next, Error> {
        self.calls.lock().push((job.queue, job.task.clone()));
        match (self.respond)(job) {
            Some(result) => result,
            None => pending().await,
        }
    }
}

fn runner<F>(queue: &JobQueue, respond: F) -> (JobRunner<Recorder<F>>, Calls)
where
    F: Fn(&LeasedJob) -> Option<Result<Next, Error>>,
{
    let calls = Calls::default();
    (JobRunner::new(queue.clone(), Recorder { calls: Arc::clone(&calls), respond }), calls)
}

/// Runs the runner until `test` ends, and then drops it, as if its node had died.
async fn while_running(runner: JobRunner<impl JobHandler>, test: impl Future<Output = ()>) {
    tokio::select! {
        never = runner.keep_running() => match never {},
        () = test => {}
    }
}

async fn one_of_many_nodes_gets_the_lease(backend: Backend) {
    let node = Node::start(backend.open().await).await;
    let task = task("");
    node.jobs.schedule(ACME, &task, Duration::ZERO).await.unwrap();
    // The clock stands still, so only the random token tells these leases apart.
    let leases = join_all((0..8).map(|_| node.jobs.lease(ACME, &task))).await;
    assert_eq!(leases.into_iter().filter_map(Result::unwrap).count(), 1);
}

async fn a_job_continues_where_a_dead_node_left_it(backend: Backend) {
    let node = Node::start(backend.open().await).await;
    node.jobs.schedule(ACME, &task(""), Duration::ZERO).await.unwrap();
    let (dying, calls) =
        runner(&node.jobs, |job| (job.task == task("")).then(|| Ok(Next::continue_with(task("half")))));
    while_running(dying, eventually(async || calls.lock().len(), 2)).await;

    let (successor, calls) = runner(&node.jobs, |_| Some(Ok(Next::Done)));
    node.clock.advance(LEASE_DURATION - SECOND);
    assert_eq!(successor.run_due_jobs().await.unwrap(), 0);
    node.clock.advance(SECOND);
    assert_eq!(successor.run_due_jobs().await.unwrap(), 1);
    assert_eq!(*calls.lock(), [(ACME, task("half"))]);

    assert_eq!(node.records(&JOBS.of_workspace(ACME)).await, []);
    assert_eq!(node.records(&JOB_QUEUES.single()).await, []);
}

#[tokio::test]
async fn a_long_step_keeps_its_lease_and_delays_no_other_workspace() {
    let node = Node::start(FakeStore::with([])).await;
    node.jobs.schedule(ACME, &task(""), Duration::ZERO).await.unwrap();
    let (runner, calls) = runner(&node.jobs, |job| (job.queue == RIVAL).then_some(Ok(Next::Done)));
    let stored_job = async || node.records(&JOBS.of_workspace(ACME)).await;
    while_running(runner, async {
        eventually(async || calls.lock().len(), 1).await;
        for _ in 0..5 {
            let before = stored_job().await;
            node.clock.advance(LEASE_DURATION / 2);
            eventually(async || stored_job().await != before, true).await;
            assert!(node.jobs.lease(ACME, &task("")).await.unwrap().is_none());
        }
        node.jobs.schedule(RIVAL, &task(""), Duration::ZERO).await.unwrap();
        eventually(async || calls.lock().clone(), vec![(ACME, task("")), (RIVAL, task(""))]).await;
    })
    .await;
}

#[tokio::test]
async fn a_node_that_lost_its_lease_cannot_end_the_job() {
    let node = Node::start(FakeStore::with([])).await;
    node.jobs.schedule(ACME, &task(""), Duration::ZERO).await.unwrap();
    let stale = node.jobs.lease(ACME, &task("")).await.unwrap().unwrap();
    node.clock.advance(LEASE_DURATION);
    node.jobs.lease(ACME, &task("")).await.unwrap().unwrap();
    let before = node.records(&JOBS.of_workspace(ACME)).await;

    runner(&node.jobs, |_| Some(Ok(Next::Done))).0.run(&stale).await.unwrap();
    assert_eq!(node.records(&JOBS.of_workspace(ACME)).await, before);
}

#[tokio::test]
async fn a_workspace_with_many_jobs_takes_turns_with_the_others() {
    let node = Node::start(FakeStore::with([])).await;
    for number in 0..300 {
        node.jobs
            .schedule(ACME, &Task::Migrate { last_step: number.to_string() }, Duration::ZERO)
            .await
            .unwrap();
    }
    node.jobs.schedule(RIVAL, &task(""), Duration::ZERO).await.unwrap();
    let (runner, calls) = runner(&node.jobs, |_| Some(Ok(Next::Done)));
    assert_eq!(runner.run_due_jobs().await.unwrap(), 301);
    assert_eq!(calls.lock().iter().position(|(queue, _)| *queue == RIVAL), Some(1));
}

#[tokio::test]
async fn a_step_that_fails_or_panics_is_retried_later() {
    let node = Node::start(FakeStore::with([])).await;
    node.jobs.schedule(ACME, &task(""), Duration::ZERO).await.unwrap();
    let (runner, _) = runner(&node.jobs, |job| match job.failures {
        0 => Some(Err(Error::internal("the first try fails"))),
        1 => panic!("the second try panics"),
        _ => Some(Ok(Next::Done)),
    });
    let mut steps_in_each_second = Vec::new();
    for _ in 0..6 {
        steps_in_each_second.push(runner.run_due_jobs().await.unwrap());
        node.clock.advance(SECOND);
    }
    assert_eq!(steps_in_each_second, [1, 1, 0, 1, 0, 0]);
}

#[tokio::test]
async fn a_job_of_a_later_release_is_left_alone() {
    let node = Node::start(FakeStore::with([])).await;
    let queue = JOBS.of_workspace(ACME);
    let later_job = r#"{"task":{"kind":"deliver"},"due":"2020-01-01T00:00:00Z","lease":null,"failures":0}"#;
    node.set_record(&queue, "a_delivery", Some(later_job)).await;
    node.jobs.schedule(ACME, &task(""), Duration::ZERO).await.unwrap();
    node.clock.advance(60 * SECOND);

    assert_eq!(runner(&node.jobs, |_| Some(Ok(Next::Done))).0.run_due_jobs().await.unwrap(), 1);
    assert_eq!(node.records(&queue).await, [("a_delivery".to_owned(), later_job.to_owned())]);
    assert_eq!(node.records(&JOB_QUEUES.single()).await.len(), 1);
}
