use askama::Template;

use crate::{
    accounts::SentInvitation,
    error::Error,
    model::{AccountId, Email, Invitation, Member, Role},
    web::dashboard::{
        Answer,
        auth::access::{PageRequest, WorkspaceMember},
        ui::{field::choices, shell::done, text},
    },
};

#[derive(Template)]
#[template(path = "dashboard/workspace/members.html")]
struct Members<'a> {
    page: &'a WorkspaceMember,
    members: Vec<(Member, Email)>,
    invitations: Vec<Invitation>,
    /// Those that the viewer may give.
    roles: Vec<(String, String)>,
    invited: Option<SentInvitation>,
}

impl Members<'_> {
    fn may_change(&self, role: &Role) -> bool {
        self.page.may_manage() && self.page.role.may_grant(*role)
    }
}

async fn render(mut page: WorkspaceMember, invited: Option<SentInvitation>) -> Answer {
    page.form.preset("role", Role::Member.name());
    let team = page.state.accounts.team(page.workspace.id).await?;
    let invitations: Vec<_> = team.open_invitations(page.state.clock.now()).cloned().collect();
    page.form.note_newest(invitations.iter().map(|open| open.pass.expires_at));
    let members = page.state.accounts.with_emails(team.members).await?;
    let roles = Role::ALL.into_iter().filter(|role| page.role.may_grant(*role));
    let roles = choices(roles.map(|role| (role.name(), text::capitalized(role.name()))));
    page.show("Members", &Members { page: &page, members, invitations, roles, invited })
}

fn role(page: &WorkspaceMember) -> Result<Role, Error> {
    let role = Role::ALL.into_iter().find(|role| role.name() == page.form.get("role"));
    role.ok_or_else(|| Error::invalid("role", "must be viewer, member, admin or owner"))
}

fn member(page: &WorkspaceMember) -> Result<AccountId, Error> {
    page.form.get("member").parse().map(AccountId).map_err(|_| Error::NoSuch("member"))
}

async fn change(mut page: WorkspaceMember, person: AccountId, role: Option<Role>, then: Answer) -> Answer {
    match page.state.accounts.set_role(page.workspace.id, page.session.account.id, person, role).await {
        Ok(()) => return then,
        Err(error) => page.refuse(error),
    }
    render(page, None).await
}

pub(crate) async fn list_members(guest: PageRequest) -> Answer {
    render(guest.insider(Role::Viewer).await?, None).await
}

pub(crate) async fn invite(guest: PageRequest) -> Answer {
    let mut page = guest.insider(Role::Admin).await?;
    let accounts = &page.state.accounts;
    let form = &page.form;
    let email = Email::parse(form.get("email")).ok().map(|email| email.folded());
    let is_repeat =
        |open: &Invitation| Some(open.email.folded()) == email && form.has_not_seen(open.pass.expires_at);
    let invited =
        if accounts.team(page.workspace.id).await?.open_invitations(page.state.clock.now()).any(is_repeat) {
            Err(Error::Conflict(
            "This person is invited already, and that link still works. To replace it, invite them again."
                .to_owned(),
        ))
        } else {
            accounts
                .invite(&page.workspace, &page.session.account, form.get("email"), role(&page)?, &page.root)
                .await
        };
    match invited {
        Ok(invited) => {
            page.form.pairs.clear();
            return render(page, Some(invited)).await;
        }
        Err(error) => page.refuse(error),
    }
    render(page, None).await
}

pub(crate) async fn set_role(guest: PageRequest) -> Answer {
    let page = guest.insider(Role::Admin).await?;
    let person = member(&page)?;
    let role = role(&page)?;
    if person == page.session.account.id && role < page.role {
        let consequence = "You cannot take it back yourself.";
        if let Some(question) =
            page.ask("Lower your own role?", consequence, "Lower my role", &page.path("/members"))
        {
            return question;
        }
    }
    let then = page.done("/members", "saved");
    change(page, person, Some(role), then).await
}

pub(crate) async fn remove_member(guest: PageRequest) -> Answer {
    let page = guest.insider(Role::Admin).await?;
    let person = member(&page)?;
    let accounts = &page.state.accounts;
    let mut members = accounts.team(page.workspace.id).await?.members;
    members.retain(|member| member.account == person);
    let (_, email) = accounts.with_emails(members).await?.pop().ok_or(Error::NoSuch("member"))?;
    let consequence = "They lose access at once. The links and API keys that they made keep working.";
    if let Some(question) =
        page.ask(&format!("Remove {email}?"), consequence, "Remove member", &page.path("/members"))
    {
        return question;
    }
    let then = page.done("/members", "removed");
    change(page, person, None, then).await
}

pub(crate) async fn leave(guest: PageRequest) -> Answer {
    let page = guest.insider(Role::Viewer).await?;
    let consequence = "To come back, you will need a new invitation.";
    if let Some(question) = page.ask(
        &format!("Leave {}?", page.workspace.name),
        consequence,
        "Leave workspace",
        &page.path("/members"),
    ) {
        return question;
    }
    let person = page.session.account.id;
    change(page, person, None, done("/app", "left")).await
}

pub(crate) async fn revoke_invitation(guest: PageRequest) -> Answer {
    let page = guest.insider(Role::Admin).await?;
    let team = page.state.accounts.team(page.workspace.id).await?;
    let invitation =
        team.open_invitations(page.state.clock.now()).find(|open| open.pass.sha256 == page.form.get("id"));
    let email = &invitation.ok_or(Error::NoSuch("invitation"))?.email;
    let consequence = "Its link stops working. You can invite the person again.";
    if let Some(question) = page.ask(
        &format!("Revoke the invitation of {email}?"),
        consequence,
        "Revoke invitation",
        &page.path("/members"),
    ) {
        return question;
    }
    page.state
        .accounts
        .revoke_invitation(page.workspace.id, page.session.account.id, page.form.get("id"))
        .await?;
    page.done("/members", "revoked")
}
