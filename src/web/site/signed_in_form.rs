//! The landing page's form, for someone who is signed in.

use actix_web::{HttpRequest, web::Data};
use serde::Deserialize;

use crate::{
    error::Error,
    links::{AnonymousLinkInput, LinkInput},
    model::{Lifetime, Name, Origin, Role},
    web::{
        State,
        dashboard::{
            auth::access::{PageRequest, default_membership, may_edit},
            ui::form::Form,
        },
    },
};

pub(crate) struct Greeting {
    /// `None` if they may not make links in the workspace that they used last.
    pub workspace: Option<Name>,
    /// What their links will begin with.
    pub origin: Origin,
    pub token: String,
}

impl Greeting {
    /// `None` also while the store is away, so that the page still shows.
    pub async fn of(request: &HttpRequest, state: &Data<State>) -> Option<Self> {
        let guest = PageRequest::new(request, state.clone(), Form::default()).ok()?;
        let session = guest.session().await.ok()??;
        let memberships = state.accounts.memberships(session.account.id).await.ok()?;
        let mut greeting = Self { workspace: None, origin: guest.root.clone(), token: session.form_token() };
        if let Some((workspace, role)) = default_membership(&session, &memberships)
            && may_edit(workspace, *role)
        {
            let host = state.tenants.link_hosts(workspace, &guest.root).await.ok()?.into_iter().next()?;
            (greeting.workspace, greeting.origin) =
                (Some(workspace.name.clone()), guest.root.with_host(host));
        }
        Some(greeting)
    }
}

/// The hidden fields of the form.
#[derive(Deserialize)]
pub(crate) struct Sender {
    workspace: String,
    #[serde(default)]
    csrf: String,
}

/// Returns the address of the new link's page.
pub(crate) async fn shorten(
    request: &HttpRequest,
    state: &Data<State>,
    sender: Sender,
    input: &AnonymousLinkInput,
) -> Result<String, Error> {
    let mut form = Form::default();
    form.set("csrf", sender.csrf);
    let page = PageRequest::new(request, state.clone(), form)?
        .person()
        .await?
        .enter(&sender.workspace, Role::Member)
        .await?;
    let given = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
    let lifetime = given(&input.expires_in).map(|seconds| Lifetime::parse(&seconds)).transpose()?;
    let input = LinkInput {
        url: Some(Some(input.url.clone())),
        domain: page.link_hosts().await?.into_iter().next(),
        code: given(&input.code),
        expires_at: lifetime.map(|lifetime| Some(lifetime.end(page.state.clock.now()).to_string())),
        ..LinkInput::default()
    };
    let link = state.links.creator.create(&page.write_context(), input).await?.into_link();
    Ok(page.path(format_args!("/links/{}?done=made", link.handle())))
}
