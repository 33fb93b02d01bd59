use super::Tenants;
use crate::{
    error::Error,
    model::{Name, Plan, Workspace, WorkspaceId},
};

/// By how much racing writes may pass a limit. With no slack, they would keep undoing each other.
const SLACK: u64 = 10;

/// How many more of something a workspace may make.
pub struct QuotaCheck(Option<Quota>);

struct Quota {
    plan: Name,
    what: &'static str,
    limit: u64,
    used: u64,
}

impl QuotaCheck {
    pub fn is_far_exceeded(&self) -> bool {
        self.0.as_ref().is_some_and(|quota| quota.used > quota.limit.saturating_add(SLACK))
    }

    pub fn take_one(&mut self) -> Result<(), Error> {
        match &mut self.0 {
            Some(Quota { plan, what, limit, used }) if *used >= *limit => {
                return Err(Error::QuotaExceeded { plan: plan.clone(), what, limit: *limit });
            }
            Some(quota) => quota.used += 1,
            None => {}
        }
        Ok(())
    }
}

impl Tenants {
    /// Defining a plan again changes it for the workspaces that have it.
    pub async fn define_plan(&self, plan: &Plan) -> Result<(), Error> {
        self.tables.plans().update(plan.name.as_str(), |_| Ok(Some(plan.clone()))).await.map(drop)
    }

    pub async fn plans(&self) -> Result<Vec<Plan>, Error> {
        let mut plans = self.tables.plans().values("").await?;
        if !plans.iter().any(|plan| plan.name == Name::default_plan()) {
            plans.insert(0, built_in_default());
        }
        Ok(plans)
    }

    pub async fn set_plan(&self, workspace: WorkspaceId, plan: Option<Name>) -> Result<Workspace, Error> {
        self.plan_named(plan.as_ref()).await?;
        self.change_workspace(workspace, |workspace| workspace.plan.clone_from(&plan)).await
    }

    pub async fn plan_of(&self, workspace: &Workspace) -> Result<Option<Plan>, Error> {
        self.plan_named(workspace.plan.as_ref()).await
    }

    /// `used` is only awaited if there is a limit.
    pub async fn quota(
        &self,
        workspace: &Workspace,
        what: &'static str,
        limit: fn(&Plan) -> Option<u64>,
        used: impl Future<Output = Result<u64, Error>>,
    ) -> Result<QuotaCheck, Error> {
        match self.plan_of(workspace).await?.and_then(|plan| Some((limit(&plan)?, plan.name))) {
            Some((limit, plan)) => Ok(QuotaCheck(Some(Quota { plan, what, limit, used: used.await? }))),
            None => Ok(QuotaCheck(None)),
        }
    }

    pub(super) async fn plan_named(&self, name: Option<&Name>) -> Result<Option<Plan>, Error> {
        let Some(name) = name else {
            return Ok(None);
        };
        let built_in = (*name == Name::default_plan()).then(built_in_default);
        self.tables.plans().get(name.as_str()).await?.or(built_in).map(Some).ok_or(Error::NoSuch("plan"))
    }
}

/// Until the operator defines it. Strangers can have it, so it allows no origin.
fn built_in_default() -> Plan {
    Plan {
        name: Name::default_plan(),
        links: None,
        domains: None,
        members: None,
        map_entries: None,
        origins: false,
    }
}
