//! A person's own settings.

use askama::Template;

use super::{
    access::{PageRequest, SignedInUser},
    cookie,
    sign_in::password_hint,
};
use crate::web::dashboard::{
    Answer,
    ui::{field::choices, shell::done},
};

const PATH: &str = "/app/account";

#[derive(Template)]
#[template(path = "dashboard/auth/account.html")]
struct AccountPage<'a> {
    page: &'a SignedInUser,
    zones: Vec<(String, String)>,
}

fn render(mut page: SignedInUser) -> Answer {
    let own = page.session.account.time_zone.clone().unwrap_or_else(|| "UTC".to_owned());
    page.form.preset("tz", &own);
    let names = jiff::tz::db().available().map(|name| name.to_string());
    let mut names: Vec<_> =
        names.filter(|name| *name == own || name == "UTC" || name.contains('/')).collect();
    names.sort();
    let zones = choices(names.iter().map(|name| (name, name.replace('_', " "))));
    page.show("Account", &AccountPage { page: &page, zones })
}

pub(crate) async fn show_account(guest: PageRequest) -> Answer {
    render(guest.person().await?)
}

pub(crate) async fn set_time_zone(guest: PageRequest) -> Answer {
    let mut page = guest.person().await?;
    match page.state.accounts.set_time_zone(page.session.account.id, page.form.get("tz")).await {
        Ok(()) => return done(PATH, "saved"),
        Err(error) => page.refuse(error),
    }
    render(page)
}

pub(crate) async fn change_password(guest: PageRequest) -> Answer {
    let mut page = guest.person().await?;
    let current = page.form.raw("current_password");
    let new = page.form.raw("password");
    match page.state.accounts.change_password(&page.session.account, current, new, page.address()).await {
        Ok(session) => return cookie::set(done(PATH, "password")?, Some(&session.token), &page.root),
        Err(error) => page.refuse(error),
    }
    render(page)
}

pub(crate) async fn delete_account(guest: PageRequest) -> Answer {
    let mut page = guest.person().await?;
    match page.state.accounts.delete(&page.session, page.form.raw("delete_password"), page.address()).await {
        Ok(()) => return cookie::set(done("/app/login", "deleted")?, None, &page.root),
        Err(error) => page.refuse(error),
    }
    render(page)
}
