use actix_web::HttpResponse;
use serde::Serialize;
use utoipa::ToSchema;

use super::{caller::Reader, problem::Reply};

#[derive(Serialize, ToSchema)]
#[schema(as = Workspace)]
struct WorkspaceBody {
    name: String,
    /// The workspace's own host. `null` if the service has no domain name.
    #[schema(required)]
    host: Option<String>,
    #[schema(required)]
    plan: Option<String>,
    links: Usage,
    domains: Usage,
}

#[derive(Serialize, ToSchema)]
struct Usage {
    used: u64,
    /// `null` is no limit.
    #[schema(required)]
    limit: Option<u64>,
}

/// Read the key's workspace, its plan and its usage
#[utoipa::path(get, path = "/v1/workspace", tag = "Workspace", responses((status = 200, body = WorkspaceBody, description = "The workspace")))]
pub(super) async fn show_workspace(caller: Reader) -> Reply {
    let (workspace, tenants) = (&caller.workspace, &caller.state.tenants);
    let plan = tenants.plan_of(workspace).await?;
    Ok(HttpResponse::Ok().json(WorkspaceBody {
        name: workspace.name.to_string(),
        host: tenants.directory().sites().workspace_host(&workspace.name).map(|host| host.to_string()),
        plan: plan.as_ref().map(|plan| plan.name.to_string()),
        links: Usage {
            used: caller.state.links.count(workspace.id).await?,
            limit: plan.as_ref().and_then(|plan| plan.links),
        },
        domains: Usage {
            used: tenants.domain_count(workspace.id).await?,
            limit: plan.and_then(|plan| plan.domains),
        },
    }))
}
