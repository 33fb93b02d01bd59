//! The routes that need no key, in the wire format of ufus.

use actix_web::{
    HttpRequest, HttpResponse,
    web::{Data, Path, Payload},
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Answer, ok};
use crate::{
    error::Error,
    links::Draft,
    model::Link,
    web::{State, body, client},
};

/// The two forms of a request to shorten. Each has its own answer.
#[derive(Clone, Copy)]
enum Form {
    Api,
    Page,
}

impl Form {
    fn url_field(self) -> &'static str {
        match self {
            Self::Api => "long_url",
            Self::Page => "longUrl",
        }
    }
}

#[derive(Serialize)]
struct Shortened<'a> {
    hash: &'a str,
    long_url: &'a str,
    short_url: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ShortenedForPage {
    short_url: String,
}

#[derive(Serialize)]
struct Burst<'a> {
    hash: &'a str,
    long_url: &'a str,
    clicks: String,
}

pub(super) async fn shorten(request: HttpRequest, state: Data<State>, payload: Payload) -> Answer {
    shorten_as(Form::Api, &body::parse(&request, payload).await?, &request, &state).await
}

pub(super) async fn shorten_for_page(request: HttpRequest, state: Data<State>, payload: Payload) -> Answer {
    shorten_as(Form::Page, &body::parse(&request, payload).await?, &request, &state).await
}

pub(super) async fn shorten_either_way(request: HttpRequest, state: Data<State>, payload: Payload) -> Answer {
    let fields: Fields = body::parse(&request, payload).await?;
    let form = [Form::Api, Form::Page].into_iter().find(|form| fields.get(form.url_field()).is_some());
    shorten_as(form.unwrap_or(Form::Api), &fields, &request, &state).await
}

async fn shorten_as(form: Form, fields: &Fields, request: &HttpRequest, state: &State) -> Answer {
    let draft = Draft {
        url: fields.required(form.url_field())?,
        code: fields.text("code")?.unwrap_or_default(),
        expires_in: fields.number_or_text("expires_in").unwrap_or_default(),
    };
    let root = client::root(request, state);
    let link = state.links.shorten(&draft, client::address(request, state), &root).await?;
    let short_url = root.short_url(&link.key.code);
    match form {
        Form::Api => ok(Shortened { hash: link.key.code.as_str(), long_url: &link.url, short_url }),
        Form::Page => Ok(HttpResponse::Ok().json(ShortenedForPage { short_url })),
    }
}

pub(super) async fn burst_from_body(request: HttpRequest, state: Data<State>, payload: Payload) -> Answer {
    let short_url = body::parse::<Fields>(&request, payload).await?.required("short_url")?;
    if short_url.trim().is_empty() {
        return Err(Error::Malformed("The field short_url is empty.".to_owned()).into());
    }
    burst(&state.links.inspect_short_url(&short_url, &client::root(&request, &state)).await?)
}

pub(super) async fn burst_from_path(state: Data<State>, hash: Path<String>) -> Answer {
    burst(&state.links.inspect(&hash).await?)
}

fn burst(link: &Link) -> Answer {
    ok(Burst { hash: link.key.code.as_str(), long_url: &link.url, clicks: link.clicks.to_string() })
}

/// A JSON object or a form. Unknown fields are ignored, as ufus ignored them.
#[derive(Deserialize)]
#[serde(transparent)]
struct Fields(Map<String, Value>);

impl Fields {
    fn get(&self, name: &str) -> Option<&Value> {
        self.0.get(name).filter(|value| !value.is_null())
    }

    fn text(&self, name: &str) -> Result<Option<String>, Error> {
        match self.get(name) {
            None => Ok(None),
            Some(Value::String(text)) => Ok(Some(text.clone())),
            Some(_) => Err(Error::Malformed(format!("The field {name} must be a string."))),
        }
    }

    fn required(&self, name: &str) -> Result<String, Error> {
        self.text(name)?.ok_or_else(|| {
            Error::Malformed(format!("The field {name} is missing. Send it in a form, or in JSON with Content-Type: application/json."))
        })
    }

    /// A form has only text, so both spellings go to the same parser.
    fn number_or_text(&self, name: &str) -> Option<String> {
        self.get(name).map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned))
    }
}
