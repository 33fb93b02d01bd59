//! Following a short link: the hot path.

use std::net::IpAddr;

use actix_web::{
    HttpRequest, HttpResponse,
    http::{
        Method, StatusCode,
        header::{ACCEPT_LANGUAGE, CACHE_CONTROL, HeaderName, HeaderValue, LOCATION, REFERER, USER_AGENT},
    },
    web::{Bytes, Payload},
};
use serde::Deserialize;

use super::pages;
use crate::{
    error::Error,
    maps::Action,
    model::{Code, Country, DomainId, RedirectStatus},
    visits::{ClickRecorder, Intent, Outcome, Visitor},
    web::{
        State,
        http::{body, client},
    },
};

const NO_STORE: HeaderValue = HeaderValue::from_static("no-store");
/// Long enough for a CDN to help, and short enough that a change or a ban arrives.
const BRIEFLY: HeaderValue = HeaderValue::from_static("public, max-age=300");

/// The standard header, and those that older browsers send.
static PURPOSE_HEADERS: [HeaderName; 4] = [
    HeaderName::from_static("sec-purpose"),
    HeaderName::from_static("purpose"),
    HeaderName::from_static("x-purpose"),
    HeaderName::from_static("x-moz"),
];

/// Answers a visit that needs no I/O.
pub(crate) fn answer_warm(
    request: &HttpRequest,
    state: &State,
    recorder: &ClickRecorder,
) -> Option<HttpResponse> {
    let visit = Visit { request, state };
    let domain = state.directory.site(visit.host()).domain()?;
    if domain == DomainId::ROOT && Code::is_product_path(visit.path()) {
        return None;
    }
    if let Some(outcome) = state.visits.warm(domain, &visit, recorder) {
        return visit.present(outcome).ok();
    }
    let host = state.directory.tenant(visit.host()).filter(|host| host.is_custom)?;
    state.directory.check_served(host.claim.workspace).ok()?;
    match state.visits.warm_action(domain, request.uri().path(), visit.query())? {
        Action::Redirect { status, location } => Some(map_redirect(status, location, domain)),
        Action::Rewrite(_) | Action::Gone => None,
    }
}

pub(crate) fn map_redirect(status: u16, location: Bytes, domain: DomainId) -> HttpResponse {
    let is_permanent = RedirectStatus::try_from(status).is_ok_and(RedirectStatus::is_permanent);
    redirect(status, location, is_permanent).unwrap_or_else(|error| pages::notice(&error, domain))
}

fn redirect(status: u16, location: Bytes, may_be_cached: bool) -> Result<HttpResponse, Error> {
    let mut response = HttpResponse::new(StatusCode::from_u16(status).map_err(Error::internal)?);
    let headers = response.headers_mut();
    headers
        .insert(LOCATION, HeaderValue::from_maybe_shared(location).map_err(|_| Error::UnusableDestination)?);
    headers.insert(CACHE_CONTROL, if may_be_cached { BRIEFLY } else { NO_STORE });
    Ok(response)
}

/// For a path that is known to be no link.
pub(crate) fn answer_no_link(domain: DomainId, request: &HttpRequest, state: &State) -> HttpResponse {
    let visit = Visit { request, state };
    let answer = state.visits.no_link(&visit).and_then(|outcome| visit.present(outcome));
    answer.unwrap_or_else(|error| pages::notice(&error, domain))
}

#[derive(Deserialize)]
struct PasswordForm {
    password: String,
}

/// Answers any visit, asking the store if need be.
pub(crate) async fn answer(
    domain: DomainId,
    request: &HttpRequest,
    payload: Payload,
    state: &State,
    recorder: &ClickRecorder,
) -> HttpResponse {
    let password = match *request.method() {
        // A post with no readable password is a wrong guess on a link that has one, and no matter on others.
        Method::POST => Some(
            body::parse(request, payload)
                .await
                .map_or_else(|_| String::new(), |form: PasswordForm| form.password),
        ),
        _ => None,
    };
    let visit = Visit { request, state };
    match state
        .visits
        .visit(domain, &visit, password, recorder)
        .await
        .and_then(|outcome| visit.present(outcome))
    {
        Ok(response) => response,
        Err(error @ (Error::WrongPassword | Error::RateLimited { .. })) => pages::ask_password(Some(&error)),
        Err(error) => pages::notice(&error, domain),
    }
}

struct Visit<'a> {
    request: &'a HttpRequest,
    state: &'a State,
}

impl Visit<'_> {
    fn present(&self, outcome: Outcome) -> Result<HttpResponse, Error> {
        Ok(match outcome {
            Outcome::Redirect { status, location, may_be_cached } => {
                redirect(status, location, may_be_cached)?
            }
            Outcome::RefusePrefetch => {
                HttpResponse::ServiceUnavailable().insert_header((CACHE_CONTROL, NO_STORE)).finish()
            }
            Outcome::AskPassword => pages::ask_password(None),
            Outcome::HiddenFromBot => pages::hidden_from_bot(),
            Outcome::Preview(preview) => {
                pages::preview(&preview, self.host(), &client::root(self.request, self.state))
            }
        })
    }

    fn header(&self, name: &HeaderName) -> Option<&str> {
        self.request.headers().get(name)?.to_str().ok()
    }
}

impl Visitor for Visit<'_> {
    fn intent(&self) -> Intent {
        let mut purposes = PURPOSE_HEADERS
            .iter()
            .filter_map(|name| self.header(name))
            .flat_map(|purpose| purpose.split([';', ',']));
        match *self.request.method() {
            Method::GET if purposes.any(|token| token.trim().eq_ignore_ascii_case("prefetch")) => {
                Intent::Prefetch
            }
            Method::GET => Intent::Follow,
            Method::HEAD | Method::OPTIONS => Intent::Probe,
            _ => Intent::Submit,
        }
    }

    fn host(&self) -> &str {
        client::host(self.request.head())
    }

    fn path(&self) -> &str {
        client::path(self.request.head())
    }

    fn query(&self) -> &str {
        self.request.query_string()
    }

    fn user_agent(&self) -> &[u8] {
        self.request.headers().get(USER_AGENT).map_or(b"", HeaderValue::as_bytes)
    }

    fn accept_language(&self) -> &str {
        self.header(&ACCEPT_LANGUAGE).unwrap_or("")
    }

    fn referrer(&self) -> &[u8] {
        self.request.headers().get(REFERER).map_or(b"", HeaderValue::as_bytes)
    }

    fn address(&self) -> IpAddr {
        client::address(self.request, self.state)
    }

    fn country(&self) -> Option<Country> {
        let from_cdn =
            self.state.country_header.as_ref().and_then(|name| Country::parse(self.header(name)?).ok());
        from_cdn.or_else(|| self.state.geoip.as_ref()?.country(self.address()))
    }
}
