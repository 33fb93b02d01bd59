//! The people who run the service.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    Accounts, InvitationOffer,
    invitations::{LIFETIME, link},
};
use crate::{
    error::Error,
    model::{AccountId, Email, Origin, Token, TokenHash},
};

/// In a token, where others have a workspace's id, which is never 0.
pub(super) const RECORD: i64 = 0;
const KEY: &str = "all";
/// Each start of each node adds one, until one is used.
const MAX_INVITATIONS: usize = 50;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Operators {
    accounts: Vec<AccountId>,
    invitations: Vec<(TokenHash, Email)>,
}

impl Operators {
    fn invited(&self, token: &Token, now: Timestamp) -> Result<Email, Error> {
        let found = self.invitations.iter().find(|(pass, _)| pass.matches(token, now));
        found.map(|(_, email)| email.clone()).ok_or(Error::InvalidToken)
    }
}

impl Accounts {
    pub async fn is_operator(&self, account: AccountId) -> Result<bool, Error> {
        Ok(self.operators().await?.accounts.contains(&account))
    }

    pub async fn has_operator(&self) -> Result<bool, Error> {
        Ok(!self.operators().await?.accounts.is_empty())
    }

    pub async fn operator_link(&self, email: &Email, root: &Origin) -> Result<String, Error> {
        let (pass, token) = TokenHash::issue(RECORD, self.clock.now() + LIFETIME);
        let add = |operators: &mut Operators| {
            operators.invitations.insert(0, (pass.clone(), email.clone()));
            operators.invitations.truncate(MAX_INVITATIONS);
            Ok(())
        };
        self.change_operators(add).await.map(|()| link(root, &token))
    }

    pub async fn remove_operator(&self, email: &Email) -> Result<(), Error> {
        let account = self.find(email).await?.ok_or(Error::NoSuch("account"))?;
        if !self.is_operator(account.id).await? {
            return Err(Error::NoSuch("operator"));
        }
        self.dismiss_operator(account.id).await
    }

    pub(super) async fn operator_offer(&self, token: &Token) -> Result<InvitationOffer, Error> {
        Ok(InvitationOffer {
            email: self.operators().await?.invited(token, self.clock.now())?,
            membership: None,
        })
    }

    pub(super) async fn appoint_operator(&self, token: &Token, account: AccountId) -> Result<(), Error> {
        let appoint = |operators: &mut Operators| {
            let email = operators.invited(token, self.clock.now())?;
            // The links that earlier starts left in the log end too.
            operators.invitations.retain(|(_, other)| other.folded() != email.folded());
            operators.accounts.retain(|other| *other != account);
            operators.accounts.push(account);
            Ok(())
        };
        self.change_operators(appoint).await
    }

    pub(super) async fn dismiss_operator(&self, account: AccountId) -> Result<(), Error> {
        let dismiss = |operators: &mut Operators| {
            operators.accounts.retain(|other| *other != account);
            Ok(())
        };
        self.change_operators(dismiss).await
    }

    async fn operators(&self) -> Result<Operators, Error> {
        Ok(self.tables.operators().get(KEY).await?.unwrap_or_default())
    }

    async fn change_operators(
        &self,
        change: impl Fn(&mut Operators) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let apply = |found: Option<Operators>| {
            let mut operators = found.unwrap_or_default();
            change(&mut operators).map(|()| Some(operators))
        };
        self.tables.operators().update(KEY, apply).await.map(drop)
    }
}
