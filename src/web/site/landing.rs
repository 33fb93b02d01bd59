//! The landing page: the form, and the link that it made.

use actix_web::{
    HttpRequest, HttpResponse,
    http::{StatusCode, header::LOCATION},
    web::{self, Data, Payload, Query, ServiceConfig},
};
use askama::Template;
use serde::Deserialize;

use super::signed_in_form::{self, Greeting, Sender};
use crate::{
    error::Error,
    links::AnonymousLinkInput,
    model::{DomainId, Link, Name, Origin},
    web::{
        State,
        dashboard::ui::form::blame,
        http::{
            body, client,
            html::{Facts, render},
            qr::Qr,
            status,
        },
        redirect::pages::notice,
    },
};

/// The values of `expires_in` that the form offers.
const LIFETIMES: [(&str, &str); 6] = [
    ("", "Never"),
    ("3600", "In 1 hour"),
    ("86400", "In 1 day"),
    ("604800", "In 1 week"),
    ("2592000", "In 30 days"),
    ("31536000", "In 1 year"),
];

#[derive(Template)]
#[template(path = "site/landing.html")]
struct Landing {
    root: Origin,
    is_open: bool,
    allows_signups: bool,
    greeting: Option<Greeting>,
    input: AnonymousLinkInput,
    problem: Option<(Field, String)>,
    made: Option<Made>,
}

/// Where a problem is shown.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Field {
    Url,
    Code,
    ExpiresIn,
    WholeForm,
}

struct Made {
    link: Link,
    short_url: String,
    qr: Option<Qr>,
    facts: Facts,
}

#[derive(Deserialize)]
struct Posted {
    #[serde(flatten)]
    input: AnonymousLinkInput,
    #[serde(flatten)]
    sender: Option<Sender>,
}

#[derive(Deserialize)]
struct Shown {
    link: String,
}

pub(crate) fn routes(routes: &mut ServiceConfig) {
    routes.service(
        web::resource("/")
            .route(web::get().to(show_landing))
            .route(web::head().to(show_landing))
            .route(web::post().to(shorten_from_form))
            .default_service(web::to(async || {
                notice(&Error::WrongMethod { allowed: "GET, HEAD, POST" }, DomainId::ROOT)
            })),
    );
}

async fn show_landing(request: HttpRequest, state: Data<State>) -> HttpResponse {
    let mut page = Landing::new(&request, &state).await;
    if let Ok(shown) = Query::<Shown>::from_query(request.query_string()) {
        match state.links.lookup.inspect(&shown.link).await {
            Ok(link) => page.made = Some(Made::new(link, &page.root)),
            Err(error) => return page.refuse(&error),
        }
    }
    render(HttpResponse::Ok(), &page)
}

/// Answers with a redirect, so that reloading the result shows its clicks and makes no new link.
async fn shorten_from_form(request: HttpRequest, state: Data<State>, payload: Payload) -> HttpResponse {
    let mut page = Landing::new(&request, &state).await;
    let made = async {
        let Posted { input, sender } = body::parse(&request, payload).await?;
        page.input = input;
        // Phone keyboards add a space after a word.
        page.input.code = page.input.code.trim().to_owned();
        if let Some(sender) = sender {
            return signed_in_form::shorten(&request, &state, sender, &page.input).await;
        }
        let link =
            state.links.anonymous.shorten(&page.input, client::address(&request, &state), &page.root).await?;
        Ok(format!("/?link={}", link.key.code.escaped()))
    };
    match made.await {
        Ok(result) => HttpResponse::SeeOther().insert_header((LOCATION, result)).finish(),
        Err(Error::Unauthorized) => page.refuse(&Error::Forbidden("You were signed out. Sign in again.")),
        Err(error) => page.refuse(&error),
    }
}

impl Landing {
    async fn new(request: &HttpRequest, state: &Data<State>) -> Self {
        let greeting = Greeting::of(request, state).await;
        Self {
            root: client::root(request, state),
            is_open: state.links.anonymous.is_enabled()
                || greeting.as_ref().is_some_and(|one| one.workspace.is_some()),
            allows_signups: state.accounts.allows_signups(),
            greeting,
            input: AnonymousLinkInput::default(),
            problem: None,
            made: None,
        }
    }

    fn refuse(mut self, error: &Error) -> HttpResponse {
        let (name, message) = blame(error);
        let field = match error {
            Error::Destination(_) => Field::Url,
            Error::Code(_) | Error::CodeTaken => Field::Code,
            Error::Lifetime(_) => Field::ExpiresIn,
            _ => match name {
                "url" => Field::Url,
                "code" => Field::Code,
                "expires_in" => Field::ExpiresIn,
                _ => Field::WholeForm,
            },
        };
        let mut response = status::refuse(error);
        if field != Field::WholeForm {
            response.status(StatusCode::UNPROCESSABLE_ENTITY);
        }
        self.problem = Some((field, message));
        render(response, &self)
    }

    fn problem_at(&self, field: &Field) -> Option<&str> {
        self.problem.as_ref().filter(|(at, _)| at == field).map(|(_, message)| message.as_str())
    }

    /// The field at fault, or else the URL, unless there is a result to look at.
    fn has_focus(&self, field: &Field) -> bool {
        match &self.problem {
            Some((Field::WholeForm, _)) | None => *field == Field::Url && self.made.is_none(),
            Some((at, _)) => at == field,
        }
    }

    /// The workspace that the form makes links in, and the form's token.
    fn workspace(&self) -> Option<(&Name, &str)> {
        self.greeting
            .as_ref()
            .and_then(|greeting| Some((greeting.workspace.as_ref()?, greeting.token.as_str())))
    }

    /// What stands before a custom name.
    fn prefix(&self) -> String {
        self.greeting.as_ref().map_or(&self.root, |greeting| &greeting.origin).authority()
    }

    fn shows_options(&self) -> bool {
        !self.input.code.is_empty() || !self.input.expires_in.is_empty()
    }

    /// The usual choices, and the posted one if it is none of them.
    fn lifetimes(&self) -> Vec<(&str, &str)> {
        let posted = self.input.expires_in.as_str();
        let is_usual = LIFETIMES.iter().any(|(value, _)| *value == posted);
        LIFETIMES.into_iter().chain((!is_usual).then_some((posted, posted))).collect()
    }
}

impl Made {
    fn new(link: Link, root: &Origin) -> Self {
        let short_url = root.short_url(&link.key.code);
        let facts = Facts { clicks: Some(link.clicks.people), expires_at: link.expires_at };
        Self { qr: Qr::of(&short_url), short_url, facts, link }
    }
}
