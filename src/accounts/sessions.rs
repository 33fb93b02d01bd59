//! Signing in and out.

use std::net::IpAddr;

use jiff::{SignedDuration, tz::TimeZone};

use super::{Accounts, parse_email};
use crate::{
    error::Error,
    model::{Account, AccountId, Token, TokenHash},
    stats::parse_zone,
};

pub const SESSION_LIFETIME: SignedDuration = SignedDuration::from_hours(30 * 24);
const MAX_DEVICES: usize = 20;

/// No password has this hash. Checking it makes an unknown address take as long as a known one.
const NOBODYS_HASH: &str =
    "$argon2id$v=19$m=19456,t=2,p=1$AAAAAAAAAAAAAAAAAAAAAA$AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA";

/// A person on one device.
#[derive(Clone, Debug)]
pub struct Session {
    pub account: Account,
    pub token: Token,
}

impl Session {
    /// What this device's forms must carry. Another site can neither read it nor work it out.
    pub fn form_token(&self) -> String {
        self.token.digest("form ")
    }

    pub fn zone(&self) -> TimeZone {
        self.account.time_zone.as_deref().and_then(|name| parse_zone(name).ok()).unwrap_or(TimeZone::UTC)
    }
}

impl Accounts {
    pub async fn sign_in(&self, email: &str, password: &str, address: IpAddr) -> Result<Session, Error> {
        let email = parse_email(email)?;
        let account = self.find(&email).await?;
        let hash = account.as_ref().map_or(NOBODYS_HASH, |account| &account.password_hash);
        let wrong = || Error::invalid("password", "the e-mail address and the password do not match");
        let id =
            match (self.guesses.check(email.folded(), address, password.to_owned(), hash).await, &account) {
                (Ok(()), Some(account)) => account.id,
                (Ok(()) | Err(Error::WrongPassword), _) => return Err(wrong()),
                (Err(error), _) => return Err(error),
            };
        // A reset while the password was being checked must not leave this device signed in.
        self.open_session(id, |account| if account.password_hash == hash { Ok(()) } else { Err(wrong()) })
            .await
    }

    pub async fn session(&self, token: Token) -> Result<Option<Session>, Error> {
        let Some(id) = token.record() else {
            return Ok(None);
        };
        let account = self.tables.accounts().get(&id.to_string()).await?;
        let account = account
            .filter(|account| account.sessions.iter().any(|pass| pass.matches(&token, self.clock.now())));
        Ok(account.map(|account| Session { account, token }))
    }

    pub async fn sign_out(&self, session: &Session) -> Result<(), Error> {
        let end = |account: &mut Account| {
            account.sessions.retain(|pass| !pass.matches(&session.token, self.clock.now()));
            Ok(())
        };
        self.change(session.account.id, end).await.map(drop)
    }

    /// `first` may change the account or refuse, in the same step.
    pub(super) async fn open_session(
        &self,
        id: AccountId,
        first: impl Fn(&mut Account) -> Result<(), Error>,
    ) -> Result<Session, Error> {
        let (pass, token) = TokenHash::issue(id.0, self.clock.now() + SESSION_LIFETIME);
        let open = |account: &mut Account| {
            first(account).map(|()| pass.add_to(&mut account.sessions, MAX_DEVICES, self.clock.now()))
        };
        Ok(Session { account: self.change(id, open).await?, token })
    }
}
