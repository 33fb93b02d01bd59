//! Creating and deleting a workspace, and the page of its plan and usage.

use askama::Template;

use crate::{
    error::Error,
    model::Role,
    service::Usage,
    web::dashboard::{
        access::{Owner, SignedInUser, Viewer, WorkspaceMember, WorkspaceRequest},
        ui::{
            flash::Flash,
            response::{PageResult, redirect, redirect_with},
            text,
        },
    },
};

#[derive(Template)]
#[template(path = "dashboard/workspace/new_workspace.html")]
struct NewWorkspacePage<'a> {
    request: &'a SignedInUser,
    may_create: bool,
}

#[derive(Template)]
#[template(path = "dashboard/workspace/settings.html")]
struct SettingsPage<'a> {
    request: &'a WorkspaceRequest,
    /// The label and the usage of each quota.
    quotas: Vec<(&'static str, Usage)>,
}

/// Sends the user to the workspace that they opened last, and passes a flash message on.
pub async fn redirect_to_start_page(request: SignedInUser) -> PageResult {
    let path = match request.current_membership() {
        Some(membership) => format!("/app/w/{}", membership.name),
        None if request.is_operator => "/app/operator".to_owned(),
        None => "/app/new-workspace".to_owned(),
    };
    Ok(redirect(&(path + &request.form.query(&["done"]))))
}

pub async fn show_new(request: SignedInUser) -> PageResult {
    let may_create = request.state.accounts.allows_signups() || request.is_operator;
    request.render("New workspace", &NewWorkspacePage { request: &request, may_create })
}

pub async fn create_workspace(mut request: SignedInUser) -> PageResult {
    // Users tend to type their company's name, so "Acme Shop" becomes `acme-shop`.
    let name = request.form.get("name").split_whitespace().collect::<Vec<_>>().join("-");
    match request.state.accounts.create_workspace(&request.session.account, &name).await {
        Ok(workspace) => return Ok(redirect(&format!("/app/w/{}", workspace.name))),
        Err(error) => request.reject(error),
    }
    show_new(request).await
}

pub async fn show_settings(request: WorkspaceMember<Viewer>) -> PageResult {
    render_settings(&request).await
}

pub async fn delete_workspace(mut request: WorkspaceMember<Owner>) -> PageResult {
    if !request.form.get("name").eq_ignore_ascii_case(request.workspace.name.as_str()) {
        request.reject(Error::invalid("name", "is not the name of this workspace"));
        return render_settings(&request).await;
    }
    request.state.tenants.delete_workspace(request.workspace.id).await?;
    Ok(redirect_with("/app", Flash::WorkspaceDeleted))
}

async fn render_settings(request: &WorkspaceRequest) -> PageResult {
    let usage = request.state.usage(&request.workspace).await?;
    let quotas = vec![
        ("Links", usage.links),
        ("Domains", usage.domains),
        ("Members", usage.members),
        ("Map entries", usage.map_entries),
    ];
    request.render("Plan and usage", &SettingsPage { request, quotas })
}
