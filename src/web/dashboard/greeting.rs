//! The landing page's form, for someone who is signed in.

use actix_web::{HttpRequest, web::Data};
use serde::Deserialize;

use super::{access::Guest, form::Form};
use crate::{
    error::Error,
    links::{Draft, LinkInput},
    model::{Lifetime, Name, Role},
    web::State,
};

pub(super) struct Greeting {
    /// `None` if they may not make links in the workspace that they used last.
    pub workspace: Option<Name>,
    pub token: String,
}

impl Greeting {
    /// `None` also while the store is away, so that the page still shows.
    pub async fn of(request: &HttpRequest, state: &Data<State>) -> Option<Self> {
        let session = Guest::new(request, state.clone(), Form::default()).ok()?.session().await.ok()??;
        let places = state.accounts.places(session.account.id).await.ok()?;
        let place = super::access::usual_place(&session, &places);
        let place = place.filter(|(workspace, role)| *role >= Role::Member && !workspace.suspended);
        Some(Self {
            workspace: place.map(|(workspace, _)| workspace.name.clone()),
            token: session.form_token(),
        })
    }
}

/// The hidden fields of the form.
#[derive(Deserialize)]
pub(super) struct Sender {
    workspace: String,
    #[serde(default)]
    csrf: String,
}

/// Returns the address of the new link's page.
pub(super) async fn shorten(
    request: &HttpRequest,
    state: &Data<State>,
    sender: Sender,
    draft: &Draft,
) -> Result<String, Error> {
    let mut form = Form::default();
    form.set("csrf", sender.csrf);
    let page = Guest::new(request, state.clone(), form)?
        .person()
        .await?
        .enter(&sender.workspace, Role::Member)
        .await?;
    let given = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
    let lifetime = given(&draft.expires_in).map(|seconds| Lifetime::parse(&seconds)).transpose()?;
    let input = LinkInput {
        url: Some(Some(draft.url.clone())),
        code: given(&draft.code),
        expires_at: lifetime.map(|lifetime| Some(lifetime.end(crate::model::now()).to_string())),
        ..LinkInput::default()
    };
    let link = state.links.create(&page.workspace, input, &page.root).await?.into_link();
    Ok(page.path(format_args!("/links/{}?done=made", link.handle())))
}
