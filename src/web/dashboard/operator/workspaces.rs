use askama::Template;
use futures_util::future::try_join_all;

use crate::{
    error::Error,
    model::{Email, Name, Workspace},
    web::dashboard::{
        Answer,
        auth::access::{PageRequest, SignedInUser},
        ui::{shell::done, text},
    },
};

const PAGE: usize = 50;

#[derive(Template)]
#[template(path = "dashboard/operator/workspaces.html")]
struct Workspaces<'a> {
    page: &'a SignedInUser,
    /// Each with its number of links.
    rows: Vec<(Workspace, u64)>,
    total: u64,
    plans: Vec<Name>,
    next: Option<String>,
}

pub(in crate::web::dashboard) async fn list_workspaces(guest: PageRequest) -> Answer {
    let mut page = guest.operator().await?;
    let wanted = page.form.get("q").to_lowercase();
    let mut workspaces = page.state.tenants.workspaces().await?;
    workspaces.retain(|one| {
        one.name.as_str().contains(&wanted)
            || one.owner.iter().map(Email::folded).any(|owner| owner.contains(&wanted))
    });
    let total = workspaces.len() as u64;
    workspaces.retain(|one| one.name.as_str() > page.form.get("after"));
    let mut next = None;
    if workspaces.len() > PAGE {
        workspaces.truncate(PAGE);
        page.form.set("after", &workspaces[PAGE - 1].name);
        next = Some(page.form.query(&["q", "after"]));
    }
    let counts = try_join_all(workspaces.iter().map(|one| page.state.links.search.count(one.id))).await?;
    let plans = page.state.tenants.plans().await?.into_iter().map(|plan| plan.name).collect();
    page.show(
        "Workspaces",
        &Workspaces { page: &page, rows: workspaces.into_iter().zip(counts).collect(), total, plans, next },
    )
}

pub(in crate::web::dashboard) async fn change_workspace(guest: PageRequest) -> Answer {
    let page = guest.operator().await?;
    let tenants = &page.state.tenants;
    let name = |text: &str| Name::parse(text).map_err(|error| Error::invalid("name", error));
    let workspace = tenants.workspace(&name(page.form.get("workspace"))?).await?;
    let list = format!("/app/operator{}", page.form.query(&["q"]));
    match page.form.get("action") {
        "suspend" => {
            let consequence = "All of its links answer 410 and its keys are refused until you resume it. Nothing is deleted.";
            if let Some(question) =
                page.ask(&format!("Suspend {}?", workspace.name), consequence, "Suspend workspace", &list)
            {
                return question;
            }
            tenants.set_suspended(workspace.id, true).await?;
            done(&list, "stopped")
        }
        "resume" => tenants.set_suspended(workspace.id, false).await.and(done(&list, "lifted")),
        "plan" => tenants
            .set_plan(workspace.id, page.form.given("plan").map(name).transpose()?)
            .await
            .and(done(&list, "saved")),
        _ => Err(Error::invalid("action", "must be suspend, resume or plan")),
    }
}
