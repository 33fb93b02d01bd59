//! Slow work that no request waits for. Every node does it, so each step is safe to repeat.

mod expiry;

use std::{convert::Infallible, time::Duration};

use tokio::time::{sleep, timeout};

use crate::{
    error::Error,
    model::{Actor, Stage, Workspace},
    service::Service,
    store::{
        Table,
        collections::{self, Rebuild},
    },
};

/// Not at the start, when the first visitors are waiting.
const FIRST_ROUND: Duration = Duration::from_secs(60);
const BETWEEN_ROUNDS: Duration = Duration::from_secs(60 * 60);
const AFTER_A_FAILURE: Duration = Duration::from_secs(30);

impl Service {
    pub async fn keep_house(&self) -> Infallible {
        let mut pause = FIRST_ROUND;
        loop {
            // Either way it is time.
            _ = timeout(pause, self.tenants.until_a_deletion()).await;
            pause = BETWEEN_ROUNDS;
            while let Err(error) = self.tidy().await {
                match error {
                    Error::Store(cause) => cause.report(),
                    error => log::error!(cause:% = error; "housekeeping failed"),
                }
                sleep(AFTER_A_FAILURE).await;
            }
        }
    }

    /// One workspace's failure does not keep the others waiting.
    async fn tidy(&self) -> Result<(), Error> {
        let mut outcome = Ok(());
        for workspace in self.tenants.workspaces_at_any_stage().await? {
            outcome = outcome.and(match workspace.stage {
                Stage::Active => self.maps.sweep(workspace.id).await.and(
                    self.stats.compact_old_days(workspace.id, self.clock.now()).await.map_err(Error::Store),
                ),
                Stage::Deleted => self.purge(&workspace).await,
                Stage::Purged => Ok(()),
            });
        }
        outcome
    }

    async fn purge(&self, workspace: &Workspace) -> Result<(), Error> {
        let cleanup = &self.links.cleanup;
        while let Some(domain) = self.tenants.domains(workspace.id, None, 1).await?.pop() {
            cleanup.delete_domain(&Actor::System, workspace, &domain.host, true).await?;
        }
        let mut cursor = Some(String::new());
        while let Some(after) = cursor {
            cursor = cleanup.delete_batch_of_workspace(workspace.id, &after).await?;
        }
        for index in collections::ALL.iter().filter(|kind| kind.rebuild == Rebuild::FromLinks) {
            Table::<()>::new(&*self.store, index.of_workspace(workspace.id)).clear().await?;
        }
        self.stats.purge(workspace.id).await?;
        self.accounts.purge_team(workspace.id).await?;
        self.tenants.purge(workspace.id).await
    }
}
