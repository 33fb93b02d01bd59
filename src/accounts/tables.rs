//! The accounts' collections, and what each is keyed by.

use std::sync::Arc;

use super::operators::Operators;
use crate::{
    model::{Account, AccountId, Team, WorkspaceId},
    store::{Store, Table, collections},
};

pub(super) struct Tables(pub Arc<dyn Store>);

impl Tables {
    /// By id.
    pub fn accounts(&self) -> Table<'_, Account> {
        Table::new(&*self.0, collections::ACCOUNTS.single())
    }

    /// By the address in lower case.
    pub fn emails(&self) -> Table<'_, AccountId> {
        Table::new(&*self.0, collections::ACCOUNT_EMAILS.single())
    }

    /// By the workspace's id.
    pub fn teams(&self) -> Table<'_, Team> {
        Table::new(&*self.0, collections::TEAMS.single())
    }

    /// By [`membership_key`]. It only says where to look: the team says who is in it.
    pub fn memberships(&self) -> Table<'_, WorkspaceId> {
        Table::new(&*self.0, collections::MEMBERSHIPS.single())
    }

    /// One record.
    pub fn operators(&self) -> Table<'_, Operators> {
        Table::new(&*self.0, collections::OPERATORS.single())
    }
}

pub(super) fn memberships_prefix(account: AccountId) -> String {
    format!("{account}/")
}

pub(super) fn membership_key(account: AccountId, workspace: WorkspaceId) -> String {
    format!("{}{workspace}", memberships_prefix(account))
}
