//! Removes the data of a deleted workspace.

use std::time::Duration;

use crate::{
    error::Error,
    jobs::{Next, Task},
    model::{Actor, Stage, WorkspaceId},
    service::Service,
    store::{
        self,
        collections::{self, JOB_QUEUES, JOBS},
    },
};

/// Nodes may still have buffered clicks of the workspace, and write them within this time.
const TIME_FOR_LATE_WRITES: Duration = Duration::from_secs(30);

/// For the deleted workspaces that may have no job: those of format 1, and those whose node died right after the delete.
pub async fn queue_missing_purges(service: &Service) -> Result<(), Error> {
    for workspace in service.tenants.workspaces_at_any_stage().await? {
        if workspace.stage == Stage::Deleted {
            service.tenants.schedule_purge(workspace.id).await?;
        }
    }
    Ok(())
}

/// Each step deletes one domain, or one batch of links behind the list key `after`, or all that is left.
pub async fn purge_step(service: &Service, id: WorkspaceId, after: &str) -> Result<Next, Error> {
    let Service { store, tenants, links, accounts, .. } = service;
    let workspace = tenants.workspace_at_any_stage(id).await?;
    let purge_from = |after: &str| Task::PurgeWorkspace { after: after.to_owned() };
    match workspace.stage {
        Stage::Active => return Ok(Next::Done),
        Stage::Deleted => {}
        Stage::Purged => {
            // This removes what was written late, and also this job.
            store::purge_workspace(&**store, id, collections::ALL).await?;
            return Ok(Next::Done);
        }
    }
    if let Some(domain) = tenants.domains(id, None, 1).await?.pop() {
        links.cleanup.delete_domain(&Actor::System, &workspace, &domain.host, true).await?;
        return Ok(Next::continue_with(purge_from(after)));
    }
    if let Some(last_key) = links.cleanup.delete_batch_of_workspace(id, after).await? {
        return Ok(Next::continue_with(purge_from(&last_key)));
    }
    accounts.purge_team(id).await?;
    let all_but_jobs = collections::ALL.iter().filter(|kind| ![JOBS, JOB_QUEUES].contains(kind));
    store::purge_workspace(&**store, id, all_but_jobs).await?;
    tenants.mark_purged(id).await?;
    Ok(Next::RunAgain { task: purge_from(""), delay: TIME_FOR_LATE_WRITES })
}
