//! Typed access to the collections of workspaces, domains, API keys, plans and blocks.

use std::sync::Arc;

use crate::{
    model::{ActiveClaim, ApiKey, Block, Claim, Host, Plan, Workspace, WorkspaceId},
    store::{Store, Table, collections},
};

pub(super) const WORKSPACES: &str = collections::WORKSPACES.name;
pub(super) const CLAIMS: &str = collections::CLAIMS.name;
pub(super) const ACTIVE_CLAIMS: &str = collections::ACTIVE_CLAIMS.name;
pub(super) const BLOCKS: &str = collections::BLOCKS.name;

#[derive(Clone)]
pub(super) struct Tables(pub Arc<dyn Store>);

impl Tables {
    /// Workspaces by id.
    pub fn workspaces(&self) -> Table<'_, Workspace> {
        Table::new(&*self.0, collections::WORKSPACES.single())
    }

    /// Workspace ids by name. A name is never removed, so a workspace's own host never passes to another
    /// workspace.
    pub fn workspace_names(&self) -> Table<'_, WorkspaceId> {
        Table::new(&*self.0, collections::WORKSPACE_NAMES.single())
    }

    /// Claims by [`claim_key`].
    pub fn claims(&self) -> Table<'_, Claim> {
        Table::new(&*self.0, collections::CLAIMS.single())
    }

    /// Active claims by host.
    pub fn active_claims(&self) -> Table<'_, ActiveClaim> {
        Table::new(&*self.0, collections::ACTIVE_CLAIMS.single())
    }

    /// A workspace's API keys by their id.
    pub fn keys(&self, workspace: WorkspaceId) -> Table<'_, ApiKey> {
        Table::new(&*self.0, collections::API_KEYS.of_workspace(workspace))
    }

    /// Plans by name.
    pub fn plans(&self) -> Table<'_, Plan> {
        Table::new(&*self.0, collections::PLANS.single())
    }

    /// Blocks by host.
    pub fn blocks(&self) -> Table<'_, Block> {
        Table::new(&*self.0, collections::BLOCKS.single())
    }
}

pub(super) fn claims_prefix(workspace: WorkspaceId) -> String {
    format!("{workspace}/")
}

pub(super) fn claim_key(workspace: WorkspaceId, host: &Host) -> String {
    format!("{}{host}", claims_prefix(workspace))
}
