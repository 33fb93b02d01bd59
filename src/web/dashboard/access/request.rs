//! A request for a page, before anything is known about who sent it.

use std::{borrow::Borrow, net::IpAddr};

use actix_web::{
    HttpRequest,
    http::{Method, header::ORIGIN},
    web::{Bytes, Data, Payload},
};
use jiff::Timestamp;

use super::cookie;
use crate::{
    accounts::Session,
    error::Error,
    model::{Host, Origin, Site},
    web::{
        State,
        dashboard::ui::{form::Form, text},
        http::{body, client, files},
    },
};

/// A type that a handler can take as its parameter.
pub trait Extractor: Sized {
    /// Checks that the sender of the request may call the handler.
    async fn extract(request: PageRequest) -> Result<Self, Error>;
}

/// A request from anyone. If it is a POST, it has been checked to come from one of our own pages.
pub struct PageRequest {
    pub http: HttpRequest,
    pub state: Data<State>,
    pub root: Origin,
    /// The posted fields, or the query of a GET.
    pub form: Form,
    /// The uploaded file, on an import page.
    pub file: Option<Bytes>,
    /// Why the form was rejected. It decides the status of the page that is rendered next.
    pub rejection: Option<Error>,
}

impl Extractor for PageRequest {
    async fn extract(request: PageRequest) -> Result<Self, Error> {
        Ok(request)
    }
}

impl PageRequest {
    /// Builds the request from a form that the caller has already read from the body.
    pub fn new(http: &HttpRequest, state: Data<State>, form: Form) -> Result<Self, Error> {
        let root = client::root_origin(http, &state);
        let request = Self { http: http.clone(), state, root, form, file: None, rejection: None };
        if request.is_post() && !request.is_same_origin() {
            return Err(Error::Forbidden("This form was sent from another site."));
        }
        Ok(request)
    }

    pub async fn read(http: &HttpRequest, payload: Payload, state: Data<State>) -> Result<Self, Error> {
        if http.method() != Method::POST {
            return Self::new(http, state, Form::parse(http.query_string().as_bytes()));
        }
        let mut request = Self::new(http, state, Form::default())?;
        if files::is_form_with_file(http) && http.path().ends_with("/import") {
            request.read_upload(payload).await?;
        } else {
            request.form = Form::parse(&body::read(http, payload, body::MAX_BYTES).await?);
        }
        Ok(request)
    }

    async fn read_upload(&mut self, payload: Payload) -> Result<(), Error> {
        // An upload takes much memory, so it is read only for a user who is signed in.
        self.session().await?.ok_or(Error::Unauthorized)?;
        // The preview page posts the file back in base64, which is a third larger.
        let limit = body::MAX_FILE_BYTES / 3 * 4 + body::MAX_BYTES;
        let body = body::read(&self.http, payload, limit).await.map_err(|error| match error {
            Error::TooLarge { .. } => Error::TooLarge { limit: body::MAX_FILE_BYTES },
            error => error,
        })?;
        for (name, part) in files::form_fields(&self.http, body).await? {
            match name.as_str() {
                "file" => self.file = Some(part),
                _ => self.form.pairs.push((name, String::from_utf8_lossy(&part).into_owned())),
            }
        }
        Ok(())
    }

    /// The cookie's `SameSite` is not enough, because a workspace's subdomain counts as the same site.
    /// A client that sends neither header is not a browser, so it cannot be using someone else's cookie.
    fn is_same_origin(&self) -> bool {
        let header = |name: &str| self.http.headers().get(name).map(|value| value.to_str().unwrap_or(""));
        header("sec-fetch-site").is_none_or(|site| matches!(site, "same-origin" | "none"))
            && header(ORIGIN.as_str()).is_none_or(|origin| self.is_our_origin(origin))
    }

    /// A proxy may drop the port from `Host`, and then only `BASE_URL` can tell which port is ours.
    fn is_our_origin(&self, origin_header: &str) -> bool {
        let host_header = client::host(self.http.head());
        let (_, host_port) = Host::split_port(host_header);
        let (_, origin_port) = Host::split_port(origin_header);
        let has_base_url = self.state.directory.sites().default_site() != Site::Root;
        Origin::parse(origin_header).is_ok_and(|origin| {
            let is_our_port = origin_port == host_port
                || origin.port() == self.root.port()
                || (host_port.is_none() && !has_base_url);
            is_our_port && Host::parse(host_header).as_ref() == Ok(origin.host())
        })
    }

    pub fn is_post(&self) -> bool {
        self.http.method() == Method::POST
    }

    pub fn client_ip(&self) -> IpAddr {
        client::ip_address(&self.http, &self.state)
    }

    /// The part of the path that the route writes as `{name}`.
    pub fn path_parameter(&self, name: &str) -> &str {
        self.http.match_info().get(name).unwrap_or("")
    }

    /// Keeps the error, so that the form can be rendered again with the error beside its field.
    pub fn reject(&mut self, error: Error) {
        self.form.set_problem(&error);
        self.rejection = Some(error);
    }

    /// The session that the cookie names, for a public page that looks different after signing in.
    /// It does not check the CSRF token, so it must not authorize a change.
    pub async fn session(&self) -> Result<Option<Session>, Error> {
        match cookie::read(&self.http, &self.root) {
            Some(token) => self.state.accounts.session(token).await,
            None => Ok(None),
        }
    }

    /// How long ago `time` was by the service's clock, such as "3 hours ago".
    pub fn ago(&self, time: impl Borrow<Timestamp>) -> String {
        text::ago(*time.borrow(), self.state.clock.now())
    }
}
