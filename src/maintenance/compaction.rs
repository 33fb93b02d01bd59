//! The hourly job that makes old stats smaller, and removes the map pages that a crashed writer left.

use std::time::Duration;

use tokio::time::Instant;

use super::{STEP_DURATION, queue_missing_purges};
use crate::{
    error::Error,
    jobs::{Next, Task},
    model::{Stage, WorkspaceId},
    service::Service,
};

const INTERVAL: Duration = Duration::from_secs(60 * 60);
const PAGE_SIZE: u16 = 100;

/// Continues with the workspace after the key `after`.
pub async fn compact_step(service: &Service, after: &str) -> Result<Next, Error> {
    let start = Instant::now();
    let mut after = after.to_owned();
    while start.elapsed() < STEP_DURATION {
        let page = service.tenants.page_of_workspaces(&after, PAGE_SIZE).await?;
        if page.is_empty() {
            queue_missing_purges(service).await?;
            return Ok(Next::RunAgain { task: Task::Compact { after: String::new() }, delay: INTERVAL });
        }
        for (key, workspace) in page {
            if workspace.stage == Stage::Active {
                // One workspace's error must not stop the others. The next run makes up for what it missed.
                match compact(service, workspace.id).await {
                    Ok(()) => {}
                    Err(Error::Store(cause)) => cause.report(),
                    Err(error) => log::error!(cause:? = error; "a workspace could not be compacted"),
                }
            }
            after = key;
        }
    }
    Ok(Next::continue_with(Task::Compact { after }))
}

async fn compact(service: &Service, workspace: WorkspaceId) -> Result<(), Error> {
    let compacted = service.stats.compact_old_days(workspace, service.clock.now()).await;
    service.maps.remove_abandoned_pages(workspace).await?;
    Ok(compacted?)
}
