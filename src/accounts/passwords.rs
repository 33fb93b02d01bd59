//! Changing a password, and resetting one that is forgotten.

use std::{net::IpAddr, sync::Arc};

use jiff::{SignedDuration, Timestamp};

use super::{Accounts, Session, parse_email};
use crate::{
    error::Error,
    model::{Account, AccountId, Email, Origin, Token, TokenHash},
    support::password::HashPermit,
};

pub const MIN_PASSWORD_CHARS: usize = 8;
const MAX_PASSWORD_CHARS: usize = 256;
const RESET_LIFETIME: SignedDuration = SignedDuration::from_hours(1);
/// No more are mailed while this many are open, so the form cannot flood a mailbox.
const MAX_RESETS: usize = 5;

pub(super) async fn hash_new(password: &str) -> Result<String, Error> {
    if !(MIN_PASSWORD_CHARS..=MAX_PASSWORD_CHARS).contains(&password.chars().count()) {
        return Err(Error::invalid(
            "password",
            format_args!("must have {MIN_PASSWORD_CHARS} to {MAX_PASSWORD_CHARS} characters"),
        ));
    }
    HashPermit::wait().await?.hash(password.to_owned()).await
}

impl Accounts {
    /// Signs out every device, and returns a new session for this one.
    pub async fn change_password(
        &self,
        account: &Account,
        current: &str,
        new: &str,
        address: IpAddr,
    ) -> Result<Session, Error> {
        self.check_password(account, current, address, "current_password").await?;
        self.set_password(account.id, new, |stored| stored.password_hash == account.password_hash).await
    }

    /// Answers the same, and as soon, whether or not an account has the address.
    pub fn mail_reset_link(self: &Arc<Self>, email: &str) -> Result<(), Error> {
        let accounts = Arc::clone(self);
        let email = parse_email(email)?;
        let mailer =
            self.mailer.clone().ok_or(Error::Forbidden("This service is not set up to send mail."))?;
        tokio::spawn(async move {
            match accounts.issue_reset(&email, &mailer.root, false).await {
                Ok((to, link)) => {
                    let text = format!(
                        "Someone asked to reset your password at {}. To choose a new password, open this link within an hour:\n\n\
                         {link}\n\nIf that was not you, ignore this mail. Your password stays as it is.\n",
                        mailer.root.host()
                    );
                    mailer.send(&to, "Reset your password", text).await;
                }
                Err(Error::Store(cause)) => cause.report(),
                Err(_) => {}
            }
        });
        Ok(())
    }

    /// For the operator to pass on.
    pub async fn reset_link(&self, email: &Email, root: &Origin) -> Result<String, Error> {
        Ok(self.issue_reset(email, root, true).await?.1)
    }

    /// Whose password the link would set.
    pub async fn account_for_reset(&self, token: &Token) -> Result<Account, Error> {
        let id = token.record().ok_or(Error::InvalidToken)?;
        let account = self.tables.accounts().get(&id.to_string()).await?;
        account.filter(|account| is_reset_by(account, token, self.clock.now())).ok_or(Error::InvalidToken)
    }

    pub async fn reset_password(&self, token: &Token, password: &str) -> Result<Session, Error> {
        self.set_password(self.account_for_reset(token).await?.id, password, |stored| {
            is_reset_by(stored, token, self.clock.now())
        })
        .await
    }

    pub(super) async fn check_password(
        &self,
        account: &Account,
        password: &str,
        address: IpAddr,
        field: &str,
    ) -> Result<(), Error> {
        match self
            .guesses
            .check(account.email.folded(), address, password.to_owned(), &account.password_hash)
            .await
        {
            Err(Error::WrongPassword) => Err(Error::invalid(field, "the password is not right")),
            outcome => outcome,
        }
    }

    async fn issue_reset(
        &self,
        email: &Email,
        root: &Origin,
        insists: bool,
    ) -> Result<(Email, String), Error> {
        let id = self.find(email).await?.ok_or(Error::NoSuch("account"))?.id;
        let (pass, token) = TokenHash::issue(id.0, self.clock.now() + RESET_LIFETIME);
        let add = |account: &mut Account| {
            if !insists
                && account.resets.iter().filter(|pass| pass.is_unexpired(self.clock.now())).count()
                    >= MAX_RESETS
            {
                return Err(Error::Forbidden("This account has too many unused reset links."));
            }
            pass.add_to(&mut account.resets, MAX_RESETS, self.clock.now());
            Ok(())
        };
        Ok((self.change(id, add).await?.email, format!("{root}/app/reset?token={}", token.0)))
    }

    async fn set_password(
        &self,
        id: AccountId,
        password: &str,
        is_still_allowed: impl Fn(&Account) -> bool,
    ) -> Result<Session, Error> {
        let hash = hash_new(password).await?;
        let set = |account: &mut Account| {
            if !is_still_allowed(account) {
                return Err(Error::InvalidToken);
            }
            account.password_hash.clone_from(&hash);
            account.sessions.clear();
            account.resets.clear();
            Ok(())
        };
        self.open_session(id, set).await
    }
}

fn is_reset_by(account: &Account, token: &Token, now: Timestamp) -> bool {
    account.resets.iter().any(|pass| pass.matches(token, now))
}
