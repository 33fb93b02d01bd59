use askama::Template;

use crate::{
    error::Error,
    model::{ApiKey, Role, Scope},
    web::dashboard::{
        Answer,
        auth::access::{PageRequest, WorkspaceMember},
        ui::{field::choices, text},
    },
};

#[derive(Template)]
#[template(path = "dashboard/workspace/keys.html")]
struct Keys<'a> {
    page: &'a WorkspaceMember,
    keys: Vec<ApiKey>,
    scopes: Vec<(String, String)>,
    new_key: Option<String>,
}

async fn render(mut page: WorkspaceMember, new_key: Option<String>) -> Answer {
    let keys = page.state.tenants.keys(page.workspace.id).await?;
    page.form.note_newest(keys.iter().map(|key| key.created_at));
    let scopes = choices([("write", "Read and write"), ("read", "Read only")]);
    page.show("API keys", &Keys { page: &page, keys, scopes, new_key })
}

pub(crate) async fn list_keys(guest: PageRequest) -> Answer {
    render(guest.insider(Role::Viewer).await?, None).await
}

/// Answers with the page itself, since the key is kept nowhere that a redirect could find it.
pub(crate) async fn create_key(guest: PageRequest) -> Answer {
    let mut page = guest.insider(Role::Admin).await?;
    let tenants = &page.state.tenants;
    let form = &page.form;
    let scope = if form.get("scope") == "write" { Scope::Write } else { Scope::Read };
    let label = form.given("label").map(str::to_owned);
    let is_repeat =
        |key: &ApiKey| key.scope == scope && key.label == label && form.has_not_seen(key.created_at);
    let created = if tenants.keys(page.workspace.id).await?.iter().any(is_repeat) {
        Err(Error::Conflict("This key is made already, and is not shown again. If you did not copy it, revoke it and create another.".to_owned()))
    } else {
        tenants.create_key(page.workspace.id, scope, label).await
    };
    match created {
        Ok(key) => {
            page.form.pairs.clear();
            return render(page, Some(key.secret)).await;
        }
        Err(error) => page.refuse(error),
    }
    render(page, None).await
}

pub(crate) async fn revoke_key(guest: PageRequest) -> Answer {
    let page = guest.insider(Role::Admin).await?;
    let keys = page.state.tenants.keys(page.workspace.id).await?;
    let key = keys.iter().find(|key| key.id == page.form.get("id")).ok_or(Error::NoSuch("key"))?;
    let name = key.label.as_ref().map_or_else(|| key.id.clone(), |label| format!("{label} ({})", key.id));
    let consequence = "Every program that uses it is refused from now on. This cannot be undone.";
    if let Some(question) =
        page.ask(&format!("Revoke the key {name}?"), consequence, "Revoke key", &page.path("/keys"))
    {
        return question;
    }
    page.state.tenants.revoke_key(page.workspace.id, page.form.get("id")).await?;
    page.done("/keys", "revoked")
}
