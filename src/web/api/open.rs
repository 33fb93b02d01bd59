//! The routes that need no key, in the wire format of ufus.

use actix_web::{
    HttpRequest, HttpResponse,
    web::{Data, Payload},
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::{OpenApi, ToSchema};

use super::{Answer, ok};
use crate::{
    error::Error,
    links::AnonymousLinkInput,
    model::Link,
    web::{
        State,
        http::{body, client},
    },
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

#[derive(OpenApi)]
#[openapi(paths(shorten, shorten_for_page, burst_from_body, burst_from_path))]
pub(super) struct Doc;

#[derive(Serialize, ToSchema)]
struct Shortened<'a> {
    /// The code.
    hash: &'a str,
    long_url: &'a str,
    short_url: String,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct ShortenedForPage {
    short_url: String,
}

#[derive(Serialize, ToSchema)]
struct Burst<'a> {
    hash: &'a str,
    long_url: &'a str,
    clicks: String,
}

/// The bodies, for the document only. They are read as [`Fields`], since a form has no types.
#[expect(dead_code)]
mod bodies {
    use utoipa::ToSchema;

    #[derive(ToSchema)]
    #[schema(example = json!({"long_url": "https://example.com/page"}))]
    pub struct ShortenBody {
        #[schema(min_length = 1)]
        long_url: String,
        /// A custom code.
        code: Option<String>,
        /// Seconds until the link ends.
        #[schema(minimum = 1, maximum = 3_153_600_000_u32)]
        expires_in: Option<u32>,
    }

    #[derive(ToSchema)]
    #[schema(rename_all = "camelCase", example = json!({"longUrl": "https://example.com/page"}))]
    pub struct PageBody {
        #[schema(min_length = 1)]
        long_url: String,
    }

    #[derive(ToSchema)]
    pub struct BurstBody {
        /// A code or a whole short URL.
        #[schema(min_length = 1)]
        short_url: String,
    }
}

/// Make an anonymous link
///
/// With no options, the same URL always gives the same code.
#[utoipa::path(post, path = "/v1/shorten", request_body = bodies::ShortenBody, responses((status = 200, body = Shortened, description = "The link")))]
pub(super) async fn shorten(request: HttpRequest, state: Data<State>, payload: Payload) -> Answer {
    shorten_as(Form::Api, &body::parse(&request, payload).await?, &request, &state).await
}

/// Make an anonymous link, in the second form of ufus
#[utoipa::path(post, path = "/shorten", request_body = bodies::PageBody, responses((status = 200, body = ShortenedForPage, description = "The link")))]
pub(super) async fn shorten_for_page(request: HttpRequest, state: Data<State>, payload: Payload) -> Answer {
    shorten_as(Form::Page, &body::parse(&request, payload).await?, &request, &state).await
}

pub(super) async fn shorten_either_way(request: HttpRequest, state: Data<State>, payload: Payload) -> Answer {
    let fields: Fields = body::parse(&request, payload).await?;
    let form = [Form::Api, Form::Page].into_iter().find(|form| fields.get(form.url_field()).is_some());
    shorten_as(form.unwrap_or(Form::Api), &fields, &request, &state).await
}

async fn shorten_as(form: Form, fields: &Fields, request: &HttpRequest, state: &State) -> Answer {
    let input = AnonymousLinkInput {
        url: fields.required(form.url_field())?,
        code: fields.text("code")?.unwrap_or_default(),
        expires_in: fields.number_or_text("expires_in").unwrap_or_default(),
    };
    let root = client::root(request, state);
    let link = state.links.anonymous.shorten(&input, client::address(request, state), &root).await?;
    let short_url = root.short_url(&link.key.code);
    match form {
        Form::Api => ok(Shortened { hash: link.key.code.as_str(), long_url: &link.url, short_url }),
        Form::Page => Ok(HttpResponse::Ok().json(ShortenedForPage { short_url })),
    }
}

/// Look up an anonymous link by its short URL
#[utoipa::path(post, path = "/v1/burst", request_body = bodies::BurstBody, responses((status = 200, body = Burst, description = "The link")))]
pub(super) async fn burst_from_body(request: HttpRequest, state: Data<State>, payload: Payload) -> Answer {
    let short_url = body::parse::<Fields>(&request, payload).await?.required("short_url")?;
    if short_url.trim().is_empty() {
        return Err(Error::Malformed("The field short_url is empty.".to_owned()).into());
    }
    burst(&state.links.lookup.inspect_short_url(&short_url, &client::root(&request, &state)).await?)
}

/// Look up an anonymous link by its code
#[utoipa::path(get, path = "/v1/burst/{hash}", params(("hash" = String, Path)), responses((status = 200, body = Burst, description = "The link")))]
pub(super) async fn burst_from_path(request: HttpRequest, state: Data<State>) -> Answer {
    // Not actix's match, which is decoded already.
    let hash = request.path().split_once("/burst/").map_or("", |(_, hash)| hash);
    burst(&state.links.lookup.inspect(hash).await?)
}

fn burst(link: &Link) -> Answer {
    ok(Burst { hash: link.key.code.as_str(), long_url: &link.url, clicks: link.clicks.people.to_string() })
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
