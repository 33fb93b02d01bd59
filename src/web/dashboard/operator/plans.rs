use askama::Template;

use crate::{
    error::Error,
    model::{Name, Plan},
    web::dashboard::{
        Answer,
        auth::access::{PageRequest, SignedInUser},
        ui::{shell::done, text},
    },
};

#[derive(Template)]
#[template(path = "dashboard/operator/plans.html")]
struct Plans<'a> {
    page: &'a SignedInUser,
    plans: Vec<Plan>,
}

fn limit(limit: &Option<u64>) -> String {
    limit.map_or_else(|| "No limit".to_owned(), text::grouped)
}

async fn render(mut page: SignedInUser) -> Answer {
    let plans = page.state.tenants.plans().await?;
    if let Some(plan) = plans.iter().find(|plan| plan.name.as_str() == page.form.get("edit")) {
        page.form.set("name", &plan.name);
        page.form.set("origins", if plan.origins { "on" } else { "" });
        for (name, limit) in [
            ("links", plan.links),
            ("domains", plan.domains),
            ("members", plan.members),
            ("map_entries", plan.map_entries),
        ] {
            limit.into_iter().for_each(|limit| page.form.set(name, limit));
        }
    }
    page.show("Plans", &Plans { page: &page, plans })
}

pub(in crate::web::dashboard) async fn list_plans(guest: PageRequest) -> Answer {
    render(guest.operator().await?).await
}

pub(in crate::web::dashboard) async fn define_plan(guest: PageRequest) -> Answer {
    let mut page = guest.operator().await?;
    let defined = async {
        let plan = Plan {
            name: Name::parse(page.form.get("name")).map_err(|error| Error::invalid("name", error))?,
            links: page.form.number("links")?,
            domains: page.form.number("domains")?,
            members: page.form.number("members")?,
            map_entries: page.form.number("map_entries")?,
            origins: page.form.given("origins").is_some(),
        };
        page.state.tenants.define_plan(&plan).await
    };
    match defined.await {
        Ok(()) => return done("/app/operator/plans", "saved"),
        Err(error) => page.refuse(error),
    }
    render(page).await
}
