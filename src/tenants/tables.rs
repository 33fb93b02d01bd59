//! The tenants' collections, and what each is keyed by.

use std::sync::Arc;

use crate::{
    model::{ActiveClaim, ApiKey, Block, Claim, Host, Plan, Workspace, WorkspaceId},
    store::{Collection, Store, Table},
};

pub const WORKSPACES: &str = "workspaces";
pub(super) const CLAIMS: &str = "claims";
pub(super) const ACTIVE_CLAIMS: &str = "holders";
pub(super) const BLOCKS: &str = "blocks";

#[derive(Clone)]
pub(super) struct Tables(pub Arc<dyn Store>);

impl Tables {
    /// By id.
    pub fn workspaces(&self) -> Table<'_, Workspace> {
        Table::new(&*self.0, Collection::followed(WORKSPACES))
    }

    /// By name. An entry is never removed, so a workspace's host never passes to another.
    pub fn workspace_names(&self) -> Table<'_, WorkspaceId> {
        Table::new(&*self.0, Collection::plain("workspace_names"))
    }

    /// By [`claim_key`].
    pub fn claims(&self) -> Table<'_, Claim> {
        Table::new(&*self.0, Collection::followed(CLAIMS))
    }

    /// By host.
    pub fn active_claims(&self) -> Table<'_, ActiveClaim> {
        Table::new(&*self.0, Collection::followed(ACTIVE_CLAIMS))
    }

    /// By the key's id.
    pub fn keys(&self, workspace: WorkspaceId) -> Table<'_, ApiKey> {
        Table::new(&*self.0, Collection::of_workspace("keys", workspace))
    }

    /// By name.
    pub fn plans(&self) -> Table<'_, Plan> {
        Table::new(&*self.0, Collection::plain("plans"))
    }

    /// By host.
    pub fn blocks(&self) -> Table<'_, Block> {
        Table::new(&*self.0, Collection::followed(BLOCKS))
    }
}

pub(super) fn claims_prefix(workspace: WorkspaceId) -> String {
    format!("{workspace}/")
}

pub(super) fn claim_key(workspace: WorkspaceId, host: &Host) -> String {
    format!("{}{host}", claims_prefix(workspace))
}
