//! Who is asking, and whether they may.

use std::{
    net::IpAddr,
    ops::{Deref, DerefMut},
};

use actix_web::{
    HttpRequest,
    http::{Method, header::ORIGIN},
    web::{Bytes, Data, Payload},
};

use super::cookie;
use crate::{
    accounts::Session,
    error::Error,
    links::WriteContext,
    model::{Actor, Host, Origin, Role, Site, Workspace},
    tenants::check_not_suspended,
    web::{
        State,
        dashboard::ui::form::Form,
        http::{body, client, files},
    },
};

/// Anyone. A post has been checked to come from one of our own pages.
pub(crate) struct PageRequest {
    pub request: HttpRequest,
    pub state: Data<State>,
    pub root: Origin,
    /// What was posted, or else the query.
    pub form: Form,
    pub file: Option<Bytes>,
    /// Of the form, to be shown with it.
    pub refusal: Option<Error>,
}

/// Someone who is signed in. A post has been checked to carry their token.
pub(crate) struct SignedInUser {
    pub guest: PageRequest,
    pub session: Session,
    pub memberships: Vec<(Workspace, Role)>,
    pub is_operator: bool,
}

/// Someone in the workspace that the path names.
pub(crate) struct WorkspaceMember {
    person: SignedInUser,
    pub workspace: Workspace,
    pub role: Role,
}

impl PageRequest {
    pub async fn read(request: &HttpRequest, payload: Payload, state: Data<State>) -> Result<Self, Error> {
        if request.method() != Method::POST {
            return Self::new(request, state, Form::parse(request.query_string().as_bytes()));
        }
        let mut guest = Self::new(request, state, Form::default())?;
        if files::is_form_with_file(request) && request.path().ends_with("/import") {
            guest.read_upload(payload).await?;
        } else {
            guest.form = Form::parse(&body::read(request, payload, body::MAX_BYTES).await?);
        }
        Ok(guest)
    }

    /// Only someone who is signed in gets this much held in memory. A page sends its file back in base64.
    async fn read_upload(&mut self, payload: Payload) -> Result<(), Error> {
        self.session().await?.ok_or(Error::Unauthorized)?;
        let body = body::read(&self.request, payload, body::MAX_FILE_BYTES / 3 * 4 + body::MAX_BYTES).await;
        let body = body.map_err(|error| match error {
            Error::TooLarge { .. } => Error::TooLarge { limit: body::MAX_FILE_BYTES },
            error => error,
        })?;
        for (name, part) in files::parts(&self.request, body).await? {
            match name.as_str() {
                "file" => self.file = Some(part),
                _ => self.form.pairs.push((name, String::from_utf8_lossy(&part).into_owned())),
            }
        }
        Ok(())
    }

    pub fn new(request: &HttpRequest, state: Data<State>, form: Form) -> Result<Self, Error> {
        let guest = Self {
            root: client::root(request, &state),
            request: request.clone(),
            state,
            form,
            file: None,
            refusal: None,
        };
        if guest.is_post() && !guest.is_from_our_page() {
            return Err(Error::Forbidden("This form was sent from another site."));
        }
        Ok(guest)
    }

    /// `SameSite` is not enough, since a tenant's subdomain is the same site. A client that sends
    /// neither header is no browser, and has no cookie but its own.
    fn is_from_our_page(&self) -> bool {
        let header = |name: &str| self.request.headers().get(name).map(|value| value.to_str().unwrap_or(""));
        header("sec-fetch-site").is_none_or(|site| matches!(site, "same-origin" | "none"))
            && header(ORIGIN.as_str()).is_none_or(|origin| self.is_our_origin(origin))
    }

    /// A proxy may drop the port from `Host`, and then only `BASE_URL` can tell which is ours.
    fn is_our_origin(&self, text: &str) -> bool {
        let host = client::host(self.request.head());
        let port = Host::split_port(host).1;
        let has_base_url = self.state.directory.sites().default_site() != Site::Root;
        Origin::parse(text).is_ok_and(|origin| {
            let is_our_port = Host::split_port(text).1 == port
                || origin.port() == self.root.port()
                || port.is_none() && !has_base_url;
            is_our_port && Host::parse(host).as_ref() == Ok(origin.host())
        })
    }

    pub fn is_post(&self) -> bool {
        self.request.method() == Method::POST
    }

    pub fn address(&self) -> IpAddr {
        client::address(&self.request, &self.state)
    }

    /// A named part of the path.
    pub fn segment(&self, name: &str) -> &str {
        self.request.match_info().get(name).unwrap_or("")
    }

    /// Keeps the error for the page to show beside what was typed.
    pub fn refuse(&mut self, error: Error) {
        self.form.blame(&error);
        self.refusal = Some(error);
    }

    pub async fn session(&self) -> Result<Option<Session>, Error> {
        match cookie::read(&self.request, &self.root) {
            Some(token) => self.state.accounts.session(token).await,
            None => Ok(None),
        }
    }

    pub async fn person(mut self) -> Result<SignedInUser, Error> {
        let session = self.session().await?.ok_or(Error::Unauthorized)?;
        let accounts = &self.state.accounts;
        let id = session.account.id;
        if self.is_post() {
            if self.form.get("csrf") != session.form_token() {
                return Err(Error::Forbidden(
                    "This form is out of date. Go back, reload the page and try again.",
                ));
            }
            accounts.limit_writes(id)?;
        }
        let (memberships, is_operator) =
            tokio::try_join!(accounts.memberships(id), accounts.is_operator(id))?;
        self.form.token = session.form_token();
        Ok(SignedInUser { guest: self, session, memberships, is_operator })
    }

    pub async fn insider(self, needed: Role) -> Result<WorkspaceMember, Error> {
        let name = self.segment("workspace").to_owned();
        self.person().await?.enter(&name, needed).await
    }

    pub async fn operator(self) -> Result<SignedInUser, Error> {
        Some(self.person().await?).filter(|person| person.is_operator).ok_or(Error::NoSuchRoute)
    }
}

impl SignedInUser {
    /// Another's workspace is as absent as one that was never made.
    pub async fn enter(self, name: &str, needed: Role) -> Result<WorkspaceMember, Error> {
        let place = self.memberships.iter().find(|(workspace, _)| workspace.name.as_str() == name);
        let (workspace, role) = place.cloned().ok_or(Error::NoSuch("workspace"))?;
        if role < needed {
            return Err(Error::Forbidden(match needed {
                Role::Owner => "Only an owner of the workspace can do this.",
                Role::Admin => "Only an admin or an owner of the workspace can do this.",
                Role::Member | Role::Viewer => "A viewer can read this workspace, but not change it.",
            }));
        }
        if needed > Role::Viewer {
            check_not_suspended(&workspace)?;
        }
        // A store that takes no writes can still show its pages.
        if let Err(Error::Store(cause)) =
            self.state.accounts.remember_workspace(&self.session.account, &workspace.name).await
        {
            cause.report();
        }
        Ok(WorkspaceMember { person: self, workspace, role })
    }

    pub fn default_membership(&self) -> Option<&(Workspace, Role)> {
        default_membership(&self.session, &self.memberships)
    }
}

/// The workspace that the person used last, or else their first.
pub(crate) fn default_membership<'a>(
    session: &Session,
    memberships: &'a [(Workspace, Role)],
) -> Option<&'a (Workspace, Role)> {
    let last = session.account.last_workspace.as_ref();
    memberships.iter().find(|(workspace, _)| Some(&workspace.name) == last).or(memberships.first())
}

pub(crate) fn may_edit(workspace: &Workspace, role: Role) -> bool {
    role >= Role::Member && !workspace.suspended
}

impl WorkspaceMember {
    /// Of a page of this workspace.
    pub fn path(&self, rest: impl std::fmt::Display) -> String {
        format!("/app/w/{}{rest}", self.workspace.name)
    }

    pub fn actor(&self) -> Actor {
        Actor::Person(self.session.account.id)
    }

    pub fn write_context(&self) -> WriteContext<'_> {
        WriteContext { actor: self.actor(), workspace: &self.workspace, root: &self.root }
    }

    pub fn may_edit(&self) -> bool {
        may_edit(&self.workspace, self.role)
    }

    pub fn may_manage(&self) -> bool {
        self.role >= Role::Admin && !self.workspace.suspended
    }
}

macro_rules! extends {
    ($outer:ty, $field:ident: $inner:ty) => {
        impl Deref for $outer {
            type Target = $inner;

            fn deref(&self) -> &$inner {
                &self.$field
            }
        }

        impl DerefMut for $outer {
            fn deref_mut(&mut self) -> &mut $inner {
                &mut self.$field
            }
        }
    };
}

extends!(SignedInUser, guest: PageRequest);
extends!(WorkspaceMember, person: SignedInUser);
