//! The stored record that lists the operators.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    error::Error,
    model::{AccountId, Email, Token, TokenHash},
};

/// The operators and their invitations. They are one record, so that an invitation can be used only once.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct OperatorList {
    pub accounts: Vec<AccountId>,
    /// The hash of each invitation's token and the address that was invited, newest first.
    pub invitations: Vec<(TokenHash, Email)>,
}

impl OperatorList {
    /// The address that was invited with this token.
    pub fn invited_email(&self, token: &Token, now: Timestamp) -> Result<Email, Error> {
        let invitation = self.invitations.iter().find(|(token_hash, _)| token_hash.matches(token, now));
        invitation.map(|(_, email)| email.clone()).ok_or(Error::InvalidToken)
    }
}
