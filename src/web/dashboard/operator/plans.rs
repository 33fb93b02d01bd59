//! The page that lists and defines plans.

use askama::Template;

use crate::{
    error::Error,
    model::{Name, Plan},
    web::dashboard::{
        access::Operator,
        ui::{
            flash::Flash,
            form::Form,
            response::{PageResult, redirect_with},
            text,
        },
    },
};

#[derive(Template)]
#[template(path = "dashboard/operator/plans.html")]
struct PlansPage<'a> {
    request: &'a Operator,
    plans: Vec<Plan>,
}

pub async fn list_plans(mut request: Operator) -> PageResult {
    let plans = request.state.tenants.plans().await?;
    if let Some(plan) = plans.iter().find(|plan| plan.name.as_str() == request.form.get("edit")) {
        fill_form(&mut request.form, plan);
    }
    request.render("Plans", &PlansPage { request: &request, plans })
}

pub async fn define_plan(mut request: Operator) -> PageResult {
    let defined = async { request.state.tenants.define_plan(&plan_from_form(&request.form)?).await };
    match defined.await {
        Ok(()) => return Ok(redirect_with("/app/operator/plans", Flash::PlanSaved)),
        Err(error) => request.reject(error),
    }
    list_plans(request).await
}

fn fill_form(form: &mut Form, plan: &Plan) {
    form.set("name", &plan.name);
    form.set_optional("links", plan.links);
    form.set_optional("domains", plan.domains);
    form.set_optional("members", plan.members);
    form.set_optional("map_entries", plan.map_entries);
    form.set_checked("origins", plan.origins);
}

fn plan_from_form(form: &Form) -> Result<Plan, Error> {
    Ok(Plan {
        name: Name::parse(form.get("name")).map_err(|error| Error::invalid("name", error))?,
        links: form.number("links")?,
        domains: form.number("domains")?,
        members: form.number("members")?,
        map_entries: form.number("map_entries")?,
        origins: form.is_checked("origins"),
    })
}

fn quota_text(quota: &Option<u64>) -> String {
    quota.map_or_else(|| "No limit".to_owned(), text::with_commas)
}
