//! Brings a store's data up to the current format. Only `serve`, `restore` and `migrate` do that.
//!
//! The format number is raised first, which keeps older releases from starting. The steps then run as one
//! durable job, so one node runs them at a time, and after a crash another node continues from the stored cursor.

mod format_watch;
mod steps;

use std::time::Duration;

pub use format_watch::{stop_writes_on_newer_format, wait_for_newer_format};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use steps::{STEPS, Step};

use crate::{
    error::Error,
    jobs::{FAILURES_BEFORE_RESTART, JobHandler, JobRunner, Next, SERVICE_QUEUE, Task},
    service::Service,
    store::{FORMAT, StoreError, StoreResult, Table, collections::MIGRATIONS},
};

/// An older node keeps writing in its own format until it is replaced. So each step runs once more after this long.
pub const REPEAT_AFTER: SignedDuration = SignedDuration::from_hours(1);
const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// Stored once a step has run.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct StepRecord {
    /// `None` once the step has run for the second time.
    repeat_at: Option<Timestamp>,
}

/// Raises the format, and schedules the steps that are still to run.
pub async fn schedule(service: &Service) -> StoreResult<()> {
    service.store.raise_format().await?;
    if let Some((_, due)) = next_step(service).await? {
        service.jobs.schedule(SERVICE_QUEUE, &task(), time_until(due, service)).await?;
    }
    Ok(())
}

/// Returns once no step is due. It runs the steps itself, or waits for the node that is running them.
/// The result has the names of the steps that had never run.
pub async fn run_to_end(
    service: &Service,
    runner: &JobRunner<impl JobHandler>,
) -> Result<Vec<&'static str>, Error> {
    let records = step_records(service).await?;
    let new_steps =
        records.iter().filter(|(_, record)| record.is_none()).map(|(step, _)| step.name).collect();
    schedule(service).await?;
    while next_step(service).await?.is_some_and(|(_, due)| due <= service.clock.now()) {
        match service.jobs.lease(SERVICE_QUEUE, &task()).await? {
            Some(job) => runner.run(&job).await?,
            None => {
                tokio::time::sleep(POLL_INTERVAL).await;
                schedule(service).await?;
            }
        }
    }
    Ok(new_steps)
}

pub fn is_known_step(name: &str) -> bool {
    STEPS.iter().any(|step| step.name == name)
}

/// Runs a part of the next step, if that is due. `failures` is how many tries in a row have failed.
pub async fn run_next_part(service: &Service, failures: u32) -> Result<Next, Error> {
    if let Some((step, due)) = next_step(service).await?
        && due <= service.clock.now()
    {
        let cursors = Table::<Value>::new(&*service.store, MIGRATIONS.single());
        let cursor_key = format!("{}/cursor", step.name);
        let cursor = cursors.get(&cursor_key).await?.filter(|_| failures < FAILURES_BEFORE_RESTART);
        let started_at = service.clock.now();
        let next_cursor = (step.run)(service, cursor).await?;
        cursors.update(&cursor_key, |_| Ok::<_, StoreError>(next_cursor.clone())).await?;
        if next_cursor.is_none() {
            let note_run = |record: Option<StepRecord>| {
                // A node that had lost its lease may finish the first run late. That is not the second run.
                let repeat_at = record.map_or(Some(started_at + REPEAT_AFTER), |record| record.repeat_at);
                Ok::<_, StoreError>(Some(StepRecord {
                    repeat_at: repeat_at.filter(|time| started_at < *time),
                }))
            };
            table(service).update(step.name, note_run).await?;
            log::info!(format = FORMAT, step = step.name; "a migration step is done");
        }
    }
    Ok(match next_step(service).await? {
        Some((_, due)) => Next::RunAgain { task: task(), delay: time_until(due, service) },
        None => Next::Done,
    })
}

/// The step to run next, and when. Steps that have never run come first, in their order.
async fn next_step(service: &Service) -> StoreResult<Option<(&'static Step, Timestamp)>> {
    let due = |record: Option<StepRecord>| record.map_or(Some(Timestamp::MIN), |record| record.repeat_at);
    let records = step_records(service).await?.into_iter();
    Ok(records.filter_map(|(step, record)| Some((step, due(record)?))).min_by_key(|(_, due)| *due))
}

async fn step_records(service: &Service) -> StoreResult<Vec<(&'static Step, Option<StepRecord>)>> {
    let names: Vec<_> = STEPS.iter().map(|step| step.name.to_owned()).collect();
    Ok(STEPS.iter().zip(table(service).get_many(&names).await?).collect())
}

fn task() -> Task {
    Task::Migrate { last_step: STEPS.last().map_or("", |step| step.name).to_owned() }
}

fn time_until(time: Timestamp, service: &Service) -> Duration {
    time.duration_since(service.clock.now()).try_into().unwrap_or_default()
}

fn table(service: &Service) -> Table<'_, StepRecord> {
    Table::new(&*service.store, MIGRATIONS.single())
}
