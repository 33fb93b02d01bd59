//! The workspace API's route for the workspace itself.

use actix_web::HttpResponse;
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    auth::{Authorized, ReadKey},
    problem::ApiResult,
};
use crate::service::Usages;

#[derive(Serialize, ToSchema)]
#[schema(as = Workspace)]
struct WorkspaceBody {
    name: String,
    /// The workspace's own host. It is `null` if the service has no domain name.
    #[schema(required)]
    host: Option<String>,
    #[schema(required)]
    plan: Option<String>,
    #[serde(flatten)]
    usage: Usages,
}

/// Read the key's workspace, its plan and its usage
#[utoipa::path(get, path = "/v1/workspace", tag = "Workspace", responses((status = 200, body = WorkspaceBody, description = "The workspace")))]
pub(super) async fn show_workspace(caller: Authorized<ReadKey>) -> ApiResult {
    let workspace = &caller.workspace;
    let tenants = &caller.state.tenants;
    Ok(HttpResponse::Ok().json(WorkspaceBody {
        name: workspace.name.to_string(),
        host: tenants.directory().sites().workspace_host(&workspace.name).map(|host| host.to_string()),
        plan: workspace.plan.as_ref().map(ToString::to_string),
        usage: caller.state.usage(workspace).await?,
    }))
}
