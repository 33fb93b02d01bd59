//! The public form for reporting a link.

use askama::Template;

use crate::{
    error::Error,
    web::dashboard::{
        Answer,
        auth::access::PageRequest,
        ui::{form::Form, shell::done},
    },
};

#[derive(Template)]
#[template(path = "site/report.html")]
struct ReportForm<'a> {
    form: &'a Form,
    example: String,
}

pub(crate) async fn show_form(guest: PageRequest) -> Answer {
    guest.show_alone(
        "Report a link",
        &ReportForm { form: &guest.form, example: format!("{}/abc", guest.root) },
    )
}

pub(crate) async fn report_link(mut guest: PageRequest) -> Answer {
    let reported = async {
        guest.state.accounts.limit_anonymous(guest.address())?;
        let link =
            match guest.state.links.moderation.find_by_short_url(guest.form.get("link"), &guest.root).await {
                Err(Error::NoSuchLink | Error::Invalid { .. }) => Err(Error::invalid(
                    "link",
                    "that is not a short link of this service. Paste the whole link",
                )),
                outcome => outcome,
            };
        guest.state.links.moderation.report(&link?, guest.form.get("reason")).await
    };
    match reported.await {
        Ok(()) => return done("/app/report", "reported"),
        Err(error) => guest.refuse(error),
    }
    show_form(guest).await
}
