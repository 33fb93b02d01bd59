//! The single-use links by which someone joins a workspace, or becomes the operator.

use std::num::NonZeroU32;

use jiff::{SignedDuration, Timestamp};

use super::{Accounts, Session, operators, parse_email, teams::check_grant};
use crate::{
    error::Error,
    model::{
        Account, AccountId, Email, Invitation, Origin, Role, Team, Token, TokenHash, Workspace, WorkspaceId,
    },
};

pub(super) const LIFETIME: SignedDuration = SignedDuration::from_hours(7 * 24);
pub(super) const MAILS_A_MINUTE: NonZeroU32 = NonZeroU32::new(20).unwrap();
/// Members and invitations, whatever the plan: they are one record.
const MAX_SEATS: u64 = 1000;

pub struct SentInvitation {
    pub email: Email,
    pub link: String,
    pub is_mailed: bool,
}

/// What a link would make of whoever uses it.
pub struct InvitationOffer {
    /// Whom it was meant for.
    pub email: Email,
    /// `None` for the operator's link.
    pub membership: Option<(Workspace, Role)>,
}

pub(super) fn link(root: &Origin, token: &Token) -> String {
    format!("{root}/app/join?token={}", token.0)
}

impl Accounts {
    /// A second invitation to one address replaces the first.
    pub async fn invite(
        &self,
        workspace: &Workspace,
        inviter: &Account,
        email: &str,
        role: Role,
        root: &Origin,
    ) -> Result<SentInvitation, Error> {
        let email = parse_email(email)?;
        self.mail_limit.check(&inviter.id)?;
        let members = self.with_emails(self.team(workspace.id).await?.members).await?;
        if members.iter().any(|(_, known)| known.folded() == email.folded()) {
            return Err(Error::taken("email", "this person is already a member of the workspace"));
        }
        let plan = self.tenants.plan_of(workspace).await?;
        let check = |team: &mut Team| {
            let own = team.role_of(inviter.id).ok_or(Error::NoSuch("workspace"))?;
            check_grant(own, role)?;
            team.invitations.retain(|old| old.email.folded() != email.folded() || !own.may_grant(old.role));
            match plan.as_ref().and_then(|plan| Some((plan.members?, plan.name.clone()))) {
                Some((limit, plan)) if team.seats(self.clock.now()) >= limit => {
                    Err(Error::QuotaExceeded { plan, what: "members", limit })
                }
                _ => Ok(()),
            }
        };
        let token = self.add_invitation(workspace.id, &email, role, Some(inviter.id), check).await?;

        let mut is_mailed = false;
        if let Some(mailer) = &self.mailer {
            let text = format!(
                "{} invites you to the workspace {} at {}, as {}.\n\nOpen this link to join. The link works once, and expires in 7 days:\n\n{}\n",
                inviter.email,
                workspace.name,
                mailer.root.host(),
                role.name(),
                link(&mailer.root, &token)
            );
            is_mailed = mailer.send(&email, &format!("Join {} on Waypost", workspace.name), text).await;
        }
        Ok(SentInvitation { email, link: link(root, &token), is_mailed })
    }

    /// The operator's own invitation, which no plan limits. It is not mailed.
    pub async fn invitation_link(
        &self,
        workspace: WorkspaceId,
        email: &Email,
        role: Role,
        root: &Origin,
    ) -> Result<String, Error> {
        Ok(link(root, &self.add_invitation(workspace, email, role, None, |_| Ok(())).await?))
    }

    pub async fn revoke_invitation(
        &self,
        workspace: WorkspaceId,
        actor: AccountId,
        sha256: &str,
    ) -> Result<(), Error> {
        let revoke = |team: &mut Team| {
            let place = team.invitations.iter().position(|invitation| invitation.pass.sha256 == sha256);
            let invitation = team.invitations.remove(place.ok_or(Error::NoSuch("invitation"))?);
            check_grant(team.role_of(actor).ok_or(Error::NoSuch("workspace"))?, invitation.role)
        };
        self.change_team(workspace, revoke).await
    }

    /// Looking does not use the link up, since mail scanners open links too.
    pub async fn offer(&self, token: &Token) -> Result<InvitationOffer, Error> {
        let workspace = match token.record().ok_or(Error::InvalidToken)? {
            operators::RECORD => return self.operator_offer(token).await,
            id => self.tenants.workspace_by_id(WorkspaceId(id)).await?.ok_or(Error::InvalidToken)?,
        };
        let invitation = take(&mut self.team(workspace.id).await?, token, self.clock.now())?;
        Ok(InvitationOffer { email: invitation.email, membership: Some((workspace, invitation.role)) })
    }

    pub async fn accept(&self, token: &Token, account: AccountId) -> Result<InvitationOffer, Error> {
        let offer = self.offer(token).await?;
        match &offer.membership {
            Some((workspace, _)) => {
                self.add_member(workspace.id, account, |team| Ok(take(team, token, self.clock.now())?.role))
                    .await?
            }
            None if self.is_operator(account).await? => {
                return Err(Error::Conflict(
                    "You are already an operator. The invitation link still works for someone else."
                        .to_owned(),
                ));
            }
            None => self.appoint_operator(token, account).await?,
        }
        Ok(offer)
    }

    /// Makes an account also where sign-ups are closed. It never touches one that exists.
    pub async fn accept_as_new(
        &self,
        token: &Token,
        email: &str,
        password: &str,
    ) -> Result<(Session, InvitationOffer), Error> {
        self.offer(token).await?;
        let session = self.register(email, password).await?;
        match self.accept(token, session.account.id).await {
            Ok(offer) => Ok((session, offer)),
            // One link must not make several accounts by racing itself.
            Err(error @ Error::InvalidToken) => self.erase(&session.account).await.and(Err(error)),
            Err(error) => Err(error),
        }
    }

    async fn add_invitation(
        &self,
        workspace: WorkspaceId,
        email: &Email,
        role: Role,
        by: Option<AccountId>,
        check: impl Fn(&mut Team) -> Result<(), Error>,
    ) -> Result<Token, Error> {
        let (pass, token) = TokenHash::issue(workspace.0, self.clock.now() + LIFETIME);
        let add = |team: &mut Team| {
            check(team)?;
            if team.seats(self.clock.now()) >= MAX_SEATS {
                return Err(Error::Conflict(format!(
                    "A workspace can have at most {MAX_SEATS} members and invitations."
                )));
            }
            team.invitations.push(Invitation { pass: pass.clone(), email: email.clone(), role, by });
            Ok(())
        };
        self.change_team(workspace, add).await.map(|()| token)
    }
}

fn take(team: &mut Team, token: &Token, now: Timestamp) -> Result<Invitation, Error> {
    let place = team.invitations.iter().position(|invitation| invitation.pass.matches(token, now));
    Ok(team.invitations.remove(place.ok_or(Error::InvalidToken)?))
}
