//! Rebuilds the index of each account's workspaces from the teams.

use std::collections::HashSet;

use super::{Accounts, tables::membership_key};
use crate::{
    error::Error,
    model::WorkspaceId,
    store::{Repair, collections::MEMBERSHIPS},
    support::bulk,
};

impl Accounts {
    /// Adds the missing entries. An extra entry grants nothing, because the team decides who is a member.
    pub async fn repair_memberships(
        &self,
        workspaces: &HashSet<WorkspaceId>,
        repair: &mut Repair,
    ) -> Result<(), Error> {
        let memberships = &self.tables.memberships();
        for &workspace in workspaces {
            let members = self.team(workspace).await?.members;
            let keys = members.iter().map(|member| membership_key(member.account, workspace));
            let read = |keys: Vec<String>| async move { memberships.get_many(&keys).await };
            let mut missing = bulk::with_found(keys, |key| Some(key.clone()), read).await?;
            missing.retain(|(_, entry)| entry.is_none());
            repair.count_added(&MEMBERSHIPS.single(), missing.len());
            if !repair.dry_run {
                memberships.swap(missing.into_iter().map(|(key, _)| (key, None, Some(workspace)))).await?;
            }
        }
        Ok(())
    }
}
