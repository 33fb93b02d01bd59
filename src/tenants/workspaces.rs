use super::{Tenants, tables::WORKSPACES};
use crate::{
    error::Error,
    model::{DomainId, DomainSettings, Email, Name, Stage, Workspace, WorkspaceId, random_id},
};

/// Ours whatever the root is called, now or later.
const RESERVED_NAMES: [&str; 2] = ["api", "www"];

impl Tenants {
    /// The name is claimed first. If a crash leaves it without its workspace, the next try finishes the job.
    pub async fn create_workspace(
        &self,
        name: Name,
        owner: Email,
        plan: Option<Name>,
    ) -> Result<Workspace, Error> {
        let sites = self.directory.sites();
        let is_ours =
            |host| self.domain_target.as_ref() == Some(&host) || sites.named(host.as_str()).is_some();
        if RESERVED_NAMES.contains(&name.as_str()) || sites.workspace_host(&name).is_some_and(is_ours) {
            return Err(Error::taken("name", format_args!("'{name}' is a host of the service itself")));
        }
        self.plan_named(plan.as_ref()).await?;
        let fresh = WorkspaceId(random_id());
        let named = self
            .tables
            .workspace_names()
            .update(name.as_str(), |id| Ok::<_, Error>(id.or(Some(fresh))))
            .await?;
        let id = named.unwrap_or(fresh);

        // Random, so that of two racers with the same arguments only one finds its record stored.
        let home = DomainId(random_id());
        let workspace = Workspace {
            home,
            id,
            name,
            owner: Some(owner),
            plan,
            suspended: false,
            stage: Stage::Active,
            settings: DomainSettings::default(),
            created_at: self.clock.now(),
        };
        let taken = || Error::taken("name", format_args!("'{}' is taken already", workspace.name));
        self.tables
            .workspaces()
            .update(&id.to_string(), |found| found.map_or(Ok(Some(workspace.clone())), |_| Err(taken())))
            .await?;
        self.show(WORKSPACES, &id.to_string()).await;
        Ok(workspace)
    }

    pub async fn workspace(&self, name: &Name) -> Result<Workspace, Error> {
        let id = self.tables.workspace_names().get(name.as_str()).await?.ok_or(Error::NoSuch("workspace"))?;
        self.workspace_by_id(id).await?.ok_or(Error::NoSuch("workspace"))
    }

    pub async fn workspace_by_id(&self, id: WorkspaceId) -> Result<Option<Workspace>, Error> {
        Ok(self.workspaces_by_id(&[id]).await?.pop().flatten())
    }

    /// `None` for one that is deleted.
    pub async fn workspaces_by_id(&self, ids: &[WorkspaceId]) -> Result<Vec<Option<Workspace>>, Error> {
        let keys: Vec<_> = ids.iter().map(WorkspaceId::to_string).collect();
        let found = self.tables.workspaces().get_many(&keys).await?;
        Ok(found
            .into_iter()
            .map(|found| found.filter(|workspace| workspace.stage == Stage::Active))
            .collect())
    }

    pub async fn workspace_at_any_stage(&self, id: WorkspaceId) -> Result<Workspace, Error> {
        self.tables.workspaces().get(&id.to_string()).await?.ok_or(Error::NoSuch("workspace"))
    }

    pub async fn workspaces(&self) -> Result<Vec<Workspace>, Error> {
        let mut workspaces = self.workspaces_at_any_stage().await?;
        workspaces.retain(|workspace| workspace.stage == Stage::Active);
        workspaces.sort_by(|one, other| one.name.as_str().cmp(other.name.as_str()));
        Ok(workspaces)
    }

    pub async fn workspaces_at_any_stage(&self) -> Result<Vec<Workspace>, Error> {
        Ok(self.tables.workspaces().values("").await?)
    }

    /// Stops its links, keys and pages at once. Housekeeping then removes its data.
    pub async fn delete_workspace(&self, workspace: WorkspaceId) -> Result<(), Error> {
        self.change_workspace(workspace, |workspace| workspace.stage = Stage::Deleted).await?;
        self.deletion.notify_one();
        Ok(())
    }

    pub async fn until_a_deletion(&self) {
        self.deletion.notified().await;
    }

    /// The last step of removing a deleted workspace's data.
    pub async fn purge(&self, id: WorkspaceId) -> Result<(), Error> {
        self.tables.keys(id).clear().await?;
        let empty = |workspace: &mut Workspace| {
            (workspace.stage, workspace.owner, workspace.settings) =
                (Stage::Purged, None, DomainSettings::default());
        };
        self.change_workspace(id, empty).await.map(drop)
    }

    /// A suspended workspace's links answer 410 and its keys 403. Nothing is deleted.
    pub async fn set_suspended(&self, workspace: WorkspaceId, suspended: bool) -> Result<Workspace, Error> {
        self.change_workspace(workspace, |workspace| workspace.suspended = suspended).await
    }

    pub(super) async fn change_workspace(
        &self,
        id: WorkspaceId,
        change: impl Fn(&mut Workspace),
    ) -> Result<Workspace, Error> {
        let apply = |mut found: Option<Workspace>| {
            found.iter_mut().for_each(&change);
            Ok::<_, Error>(found)
        };
        let changed = self.tables.workspaces().update(&id.to_string(), apply).await?;
        self.show(WORKSPACES, &id.to_string()).await;
        changed.ok_or(Error::NoSuch("workspace"))
    }
}

/// For a key, and for a change in the dashboard.
pub fn check_not_suspended(workspace: &Workspace) -> Result<(), Error> {
    if workspace.suspended {
        return Err(Error::Forbidden("This workspace is suspended. Ask the operator of the service."));
    }
    Ok(())
}
