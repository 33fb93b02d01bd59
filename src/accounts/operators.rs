//! The people who run the service.

use super::{Accounts, operator_list::OperatorList};
use crate::{
    error::Error,
    model::{AccountId, Email, Token},
};

/// The key of the collection's only record.
const RECORD_KEY: &str = "all";

impl Accounts {
    pub async fn is_operator(&self, account: AccountId) -> Result<bool, Error> {
        Ok(self.operators().await?.accounts.contains(&account))
    }

    pub async fn has_operator(&self) -> Result<bool, Error> {
        Ok(!self.operators().await?.accounts.is_empty())
    }

    pub async fn remove_operator(&self, email: &Email) -> Result<(), Error> {
        let account = self.find_by_email(email).await?.ok_or(Error::NoSuch("account"))?;
        if !self.is_operator(account.id).await? {
            return Err(Error::NoSuch("operator"));
        }
        self.revoke_operator(account.id).await
    }

    /// Uses up the invitation and makes the account an operator, in one atomic write.
    pub(super) async fn appoint_operator(&self, token: &Token, account: AccountId) -> Result<(), Error> {
        let appoint = |operators: &mut OperatorList| {
            let email = operators.invited_email(token, self.clock.now())?;
            // Earlier starts of the server logged other links for this address. Those must stop working too.
            operators.invitations.retain(|(_, other)| other.lower_case() != email.lower_case());
            operators.accounts.retain(|other| *other != account);
            operators.accounts.push(account);
            Ok(())
        };
        self.change_operators(appoint).await
    }

    pub(super) async fn revoke_operator(&self, account: AccountId) -> Result<(), Error> {
        let revoke = |operators: &mut OperatorList| {
            operators.accounts.retain(|other| *other != account);
            Ok(())
        };
        self.change_operators(revoke).await
    }

    pub(super) async fn operators(&self) -> Result<OperatorList, Error> {
        Ok(self.tables.operators().get(RECORD_KEY).await?.unwrap_or_default())
    }

    pub(super) async fn change_operators(
        &self,
        change: impl Fn(&mut OperatorList) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let apply = |found: Option<OperatorList>| {
            let mut operators = found.unwrap_or_default();
            change(&mut operators).map(|()| Some(operators))
        };
        self.tables.operators().update(RECORD_KEY, apply).await.map(drop)
    }
}
