//! Making and deleting a workspace, and its plan.

use askama::Template;

use crate::{
    error::Error,
    model::Role,
    service::Usage,
    web::dashboard::{
        Answer,
        auth::access::{PageRequest, SignedInUser, WorkspaceMember},
        ui::{
            shell::{done, see},
            text,
        },
    },
};

#[derive(Template)]
#[template(path = "dashboard/workspace/new_workspace.html")]
struct NewWorkspace<'a> {
    page: &'a SignedInUser,
    is_allowed: bool,
}

#[derive(Template)]
#[template(path = "dashboard/workspace/settings.html")]
struct Settings<'a> {
    page: &'a WorkspaceMember,
    meters: Vec<(&'static str, Usage)>,
}

/// Sends a person to where they were last.
pub(crate) async fn start(guest: PageRequest) -> Answer {
    let page = guest.person().await?;
    let path = match page.default_membership() {
        Some((workspace, _)) => format!("/app/w/{}", workspace.name),
        None if page.is_operator => "/app/operator".to_owned(),
        None => "/app/new-workspace".to_owned(),
    };
    Ok(see(&(path + &page.form.query(&["done"]))))
}

fn render_new(page: &SignedInUser) -> Answer {
    let is_allowed = page.state.accounts.allows_signups() || page.is_operator;
    page.show("New workspace", &NewWorkspace { page, is_allowed })
}

pub(crate) async fn show_new(guest: PageRequest) -> Answer {
    render_new(&guest.person().await?)
}

pub(crate) async fn create_workspace(guest: PageRequest) -> Answer {
    let mut page = guest.person().await?;
    // People type a company's name.
    let name = page.form.get("name").split_whitespace().collect::<Vec<_>>().join("-");
    match page.state.accounts.create_workspace(&page.session.account, &name).await {
        Ok(workspace) => return Ok(see(&format!("/app/w/{}", workspace.name))),
        Err(error) => page.refuse(error),
    }
    render_new(&page)
}

async fn render_settings(page: &WorkspaceMember) -> Answer {
    let used = page.state.usage(&page.workspace).await?;
    let meters = vec![
        ("Links", used.links),
        ("Domains", used.domains),
        ("Members", used.members),
        ("Map entries", used.map_entries),
    ];
    page.show("Plan and usage", &Settings { page, meters })
}

pub(crate) async fn show_settings(guest: PageRequest) -> Answer {
    render_settings(&guest.insider(Role::Viewer).await?).await
}

pub(crate) async fn delete_workspace(guest: PageRequest) -> Answer {
    let mut page = guest.insider(Role::Owner).await?;
    if !page.form.get("name").eq_ignore_ascii_case(page.workspace.name.as_str()) {
        page.refuse(Error::invalid("name", "that is not the name of this workspace"));
        return render_settings(&page).await;
    }
    page.state.tenants.delete_workspace(page.workspace.id).await?;
    done("/app", "deleted")
}
