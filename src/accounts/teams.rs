//! The members of each workspace, and their roles.

use super::{
    Accounts,
    tables::{membership_key, memberships_prefix},
};
use crate::{
    error::Error,
    model::{Account, AccountId, Email, Member, Name, Role, Team, Workspace, WorkspaceId},
};

/// Without this limit, one person could take any number of workspace names, which are never reused, and could
/// evade the quotas.
const MAX_OWNED_WORKSPACES: usize = 25;

impl Accounts {
    pub async fn create_workspace(&self, account: &Account, name: &str) -> Result<Workspace, Error> {
        let name = Name::parse(name.trim()).map_err(|error| Error::invalid("name", error))?;
        let memberships = self.memberships(account.id).await?;
        if !self.allows_signups && !self.is_operator(account.id).await? {
            return Err(Error::Forbidden("On this service, only the operator can create workspaces."));
        }
        if memberships.iter().filter(|(_, role)| *role == Role::Owner).count() >= MAX_OWNED_WORKSPACES {
            return Err(Error::Conflict(format!(
                "One person can own at most {MAX_OWNED_WORKSPACES} workspaces."
            )));
        }
        let workspace =
            self.tenants.create_workspace(name, account.email.clone(), Some(Name::default_plan())).await?;
        self.add_member(workspace.id, account.id, |_| Ok(Role::Owner)).await?;
        Ok(workspace)
    }

    /// The account's workspaces, sorted by name, with its role in each.
    pub async fn memberships(&self, account: AccountId) -> Result<Vec<(Workspace, Role)>, Error> {
        let ids = self.tables.memberships().values(&memberships_prefix(account)).await?;
        let keys: Vec<_> = ids.iter().map(WorkspaceId::to_string).collect();
        let teams = self.tables.teams().get_many(&keys).await?;
        let found = self.tenants.workspaces_by_id(&ids).await?.into_iter().zip(teams);
        let mut memberships: Vec<_> =
            found.filter_map(|(workspace, team)| Some((workspace?, team?.role_of(account)?))).collect();
        memberships.sort_by(|(one, _), (other, _)| one.name.as_str().cmp(other.name.as_str()));
        Ok(memberships)
    }

    /// Stores the workspace that the dashboard opens at the person's next visit.
    pub async fn remember_workspace(&self, account: &Account, name: &Name) -> Result<(), Error> {
        let set = |account: &mut Account| {
            account.last_workspace = Some(name.clone());
            Ok(())
        };
        if account.last_workspace.as_ref() != Some(name) {
            self.change_account(account.id, set).await?;
        }
        Ok(())
    }

    pub async fn team(&self, workspace: WorkspaceId) -> Result<Team, Error> {
        Ok(self.tables.teams().get(&workspace.to_string()).await?.unwrap_or_default())
    }

    pub async fn with_emails(&self, members: Vec<Member>) -> Result<Vec<(Member, Email)>, Error> {
        let keys: Vec<_> = members.iter().map(|member| member.account.to_string()).collect();
        let accounts = self.tables.accounts().get_many(&keys).await?;
        Ok(members
            .into_iter()
            .zip(accounts)
            .filter_map(|(member, account)| Some((member, account?.email)))
            .collect())
    }

    /// Changes a member's role. A role of `None` removes the member. Any member may remove themselves.
    pub async fn set_role(
        &self,
        workspace: WorkspaceId,
        actor: AccountId,
        person: AccountId,
        role: Option<Role>,
    ) -> Result<(), Error> {
        let set = |team: &mut Team| {
            let actor_role = team.role_of(actor).ok_or(Error::NoSuch("workspace"))?;
            let old_role = team.role_of(person).ok_or(Error::NoSuch("member"))?;
            let is_leaving = actor == person && role.is_none();
            if !is_leaving {
                check_may_grant(actor_role, old_role)?;
            }
            if let Some(role) = role {
                check_may_grant(actor_role, role)?;
                for member in team.members.iter_mut().filter(|member| member.account == person) {
                    member.role = role;
                }
            } else {
                team.members.retain(|member| member.account != person);
            }
            if !team.members.iter().any(|member| member.role == Role::Owner) && old_role == Role::Owner {
                return Err(Error::Conflict(
                    "A workspace needs an owner. Make someone else an owner first.".to_owned(),
                ));
            }
            // The person's invitations end if their new role could not send them. Otherwise they could regain
            // access through a link that they kept.
            team.invitations
                .retain(|sent| sent.by != Some(person) || role.is_some_and(|role| role.may_grant(sent.role)));
            Ok(())
        };
        self.change_team(workspace, set).await?;
        if role.is_none() {
            self.tables.memberships().remove(&membership_key(person, workspace)).await?;
        }
        Ok(())
    }

    /// Removes the team and the memberships of a deleted workspace.
    pub async fn purge_team(&self, workspace: WorkspaceId) -> Result<(), Error> {
        let members = self.team(workspace).await?.members;
        let entries =
            members.iter().map(|member| (membership_key(member.account, workspace), Some(workspace), None));
        self.tables.memberships().swap(entries).await?;
        Ok(self.tables.teams().remove(&workspace.to_string()).await?)
    }

    pub(super) async fn leave_all_workspaces(&self, account: AccountId) -> Result<(), Error> {
        let memberships = self.memberships(account).await?;
        let mut solely_owned = Vec::new();
        for (workspace, _) in memberships.iter().filter(|(_, role)| *role == Role::Owner) {
            let members = self.team(workspace.id).await?.members;
            if members.iter().filter(|member| member.role == Role::Owner).count() == 1 {
                solely_owned.push(workspace.name.as_str());
            }
        }
        if !solely_owned.is_empty() {
            return Err(Error::Conflict(format!(
                "You are the only owner of {}. Each workspace needs an owner, so first make someone else an owner or delete the workspace.",
                solely_owned.join(", ")
            )));
        }
        for (workspace, _) in &memberships {
            self.set_role(workspace.id, account, account, None).await?;
        }
        Ok(())
    }

    /// Adds a member, or raises a member's role. `grant_role` runs in the same atomic write, and returns the
    /// role or refuses. If the account would gain nothing, the team is left unchanged, so an invitation is
    /// not used up.
    pub(super) async fn add_member(
        &self,
        workspace: WorkspaceId,
        account: AccountId,
        grant_role: impl Fn(&mut Team) -> Result<Role, Error>,
    ) -> Result<(), Error> {
        self.tables.memberships().insert(&membership_key(account, workspace), workspace).await?;
        let add = |team: &mut Team| {
            let role = grant_role(team)?;
            match team.members.iter_mut().find(|member| member.account == account) {
                Some(member) if member.role >= role => {
                    return Err(Error::Conflict(format!(
                        "You already have the role {} in this workspace. The invitation link still works for someone else.",
                        member.role.name()
                    )));
                }
                Some(member) => member.role = role,
                None => team.members.push(Member { account, role, joined_at: self.clock.now() }),
            }
            Ok(())
        };
        self.change_team(workspace, add).await
    }

    pub(super) async fn change_team(
        &self,
        workspace: WorkspaceId,
        change: impl Fn(&mut Team) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let apply = |found: Option<Team>| {
            let mut team = found.unwrap_or_default();
            team.invitations.retain(|invitation| invitation.token_hash.is_unexpired(self.clock.now()));
            change(&mut team).map(|()| Some(team))
        };
        self.tables.teams().update(&workspace.to_string(), apply).await.map(drop)
    }
}

pub(super) fn check_may_grant(actor_role: Role, role: Role) -> Result<(), Error> {
    if actor_role.may_grant(role) {
        Ok(())
    } else if actor_role == Role::Admin {
        Err(Error::Forbidden("Only an owner can add or remove owners."))
    } else {
        Err(Error::Forbidden("Only an admin or an owner can manage members."))
    }
}
