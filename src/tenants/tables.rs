//! The tenants' collections, and what each is keyed by.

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
    /// By id.
    pub fn workspaces(&self) -> Table<'_, Workspace> {
        Table::new(&*self.0, collections::WORKSPACES.single())
    }

    /// By name. An entry is never removed, so a workspace's host never passes to another.
    pub fn workspace_names(&self) -> Table<'_, WorkspaceId> {
        Table::new(&*self.0, collections::WORKSPACE_NAMES.single())
    }

    /// By [`claim_key`].
    pub fn claims(&self) -> Table<'_, Claim> {
        Table::new(&*self.0, collections::CLAIMS.single())
    }

    /// By host.
    pub fn active_claims(&self) -> Table<'_, ActiveClaim> {
        Table::new(&*self.0, collections::ACTIVE_CLAIMS.single())
    }

    /// By the key's id.
    pub fn keys(&self, workspace: WorkspaceId) -> Table<'_, ApiKey> {
        Table::new(&*self.0, collections::API_KEYS.of_workspace(workspace))
    }

    /// By name.
    pub fn plans(&self) -> Table<'_, Plan> {
        Table::new(&*self.0, collections::PLANS.single())
    }

    /// By host.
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
