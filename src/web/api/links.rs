use actix_web::{
    HttpResponse,
    http::StatusCode,
    web::{Path, Payload},
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::{IntoParams, ToSchema};

use super::{
    caller::{Caller, List, Reader, Writer, cursor, page_size},
    problem::{ProblemBody, Reply},
};
use crate::{
    error::Error,
    links::{Created, Filter, LinkInput, MAX_IN_BULK},
    model::{Link, LinkHandle, Rule, Variant},
    support::json::{self, AtMost},
    web::http::{body::MAX_FILE_BYTES, qr::QrFormat},
};

#[derive(Serialize, ToSchema)]
#[schema(as = Link)]
struct LinkBody {
    id: String,
    short_url: String,
    domain: String,
    code: String,
    url: String,
    external_id: Option<String>,
    title: Option<String>,
    tags: Vec<String>,
    enabled: bool,
    /// A banned link answers 410 and cannot be changed.
    #[schema(example = false)]
    banned: bool,
    #[schema(example = 302)]
    redirect_status: u16,
    #[schema(value_type = Option<String>, format = DateTime)]
    starts_at: Option<Timestamp>,
    #[schema(value_type = Option<String>, format = DateTime)]
    expires_at: Option<Timestamp>,
    max_clicks: Option<u64>,
    has_password: bool,
    fallback_url: Option<String>,
    forward_query: bool,
    variants: Vec<Variant>,
    rules: Vec<Rule>,
    /// Redirected visits of people, current within two seconds.
    clicks: u64,
    /// Visits of crawlers and chat previews.
    bot_clicks: u64,
    #[schema(value_type = Option<String>, format = DateTime)]
    last_clicked_at: Option<Timestamp>,
    #[schema(value_type = String, format = DateTime)]
    created_at: Option<Timestamp>,
    #[schema(value_type = String, format = DateTime)]
    updated_at: Option<Timestamp>,
}

impl LinkBody {
    fn new<const WRITES: bool>(link: Link, caller: &Caller<WRITES>) -> Self {
        let origin = caller.state.directory.sites().link_origin(&link, &caller.workspace, &caller.root);
        let id = link.handle().to_string();
        let settings = link.settings();
        let clicks = link.clicks;
        Self {
            id,
            short_url: origin.short_url(&link.key.code),
            domain: origin.host().to_string(),
            code: link.key.code.to_string(),
            url: settings.url,
            external_id: settings.external_id,
            title: settings.title,
            tags: settings.tags,
            enabled: settings.enabled,
            banned: link.details.options.banned,
            redirect_status: settings.redirect_status.code(),
            starts_at: settings.starts_at,
            expires_at: settings.expires_at,
            max_clicks: settings.max_clicks,
            has_password: settings.password_hash.is_some(),
            fallback_url: settings.fallback_url,
            forward_query: settings.forward_query,
            variants: settings.variants,
            rules: settings.rules,
            clicks: clicks.people,
            bot_clicks: clicks.bots,
            last_clicked_at: clicks.last,
            created_at: link.created_at,
            updated_at: link.details.updated_at.or(link.created_at),
        }
    }

    fn created(created: Created, caller: &Writer) -> (StatusCode, Self) {
        match created {
            Created::New(link) => (StatusCode::CREATED, Self::new(link, caller)),
            Created::Existing(link) => (StatusCode::OK, Self::new(link, caller)),
        }
    }
}

pub(super) fn handle(id: &str) -> Result<LinkHandle, Error> {
    LinkHandle::parse(id).ok_or(Error::NoSuchLink)
}

/// Make a link
#[utoipa::path(post, path = "/v1/links", tag = "Links", request_body = LinkInput, responses(
    (status = 201, body = LinkBody, description = "The new link"),
    (status = 200, body = LinkBody, description = "The link that `external_id` or `reuse` found"),
))]
pub(super) async fn create_link(caller: Writer, payload: Payload) -> Reply {
    let created =
        caller.state.links.creator.create(&caller.write_context(), caller.body(payload).await?).await?;
    let (status, link) = LinkBody::created(created, &caller);
    Ok(HttpResponse::build(status).json(link))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Bulk<'a> {
    /// At most 20 may have a password.
    #[serde(borrow)]
    #[schema(value_type = Vec<LinkInput>, max_items = 1000)]
    links: AtMost<&'a RawValue, MAX_IN_BULK>,
}

#[derive(Serialize, ToSchema)]
struct BulkResults {
    /// In the order of `links`.
    results: Vec<BulkResult>,
}

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
enum BulkResult {
    Link { status: u16, link: Box<LinkBody> },
    Error { status: u16, error: ProblemBody },
}

/// Make up to 1,000 links
///
/// The good rows go in, and each bad one has its own error. It counts as one write for the rate limit.
#[utoipa::path(post, path = "/v1/links/bulk", tag = "Links", request_body = Bulk, responses(
    (status = 200, body = BulkResults, description = "A result for each row"),
))]
pub(super) async fn create_links(caller: Writer, payload: Payload) -> Reply {
    let body = caller.bytes(payload, MAX_FILE_BYTES).await?;
    let inputs =
        json::parse::<Bulk>(&body)?.links.0.iter().map(|row| json::parse(row.get().as_bytes())).collect();
    let outcomes = caller.state.links.creator.create_many(&caller.write_context(), inputs).await?;
    let result = |outcome: Result<Created, Error>| match outcome {
        Ok(created) => {
            let (status, link) = LinkBody::created(created, &caller);
            BulkResult::Link { status: status.as_u16(), link: link.into() }
        }
        Err(error) => {
            let error = ProblemBody::from(&error);
            BulkResult::Error { status: error.status, error }
        }
    };
    Ok(HttpResponse::Ok().json(BulkResults { results: outcomes.into_iter().map(result).collect() }))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct ListQuery {
    /// Part of the code, the URL or the title, in any letter case.
    q: Option<String>,
    tag: Option<String>,
    domain: Option<String>,
    code: Option<String>,
    external_id: Option<String>,
    #[param(minimum = 1, maximum = 1000, default = 50)]
    limit: Option<u16>,
    cursor: Option<String>,
}

/// List links, newest first
#[utoipa::path(get, path = "/v1/links", tag = "Links", params(ListQuery), responses(
    (status = 200, body = List<LinkBody>, description = "A page of links"),
))]
pub(super) async fn list_links(caller: Reader) -> Reply {
    let ListQuery { q, tag, domain, code, external_id, limit, cursor: after } = caller.query()?;
    let filter = Filter { text: q, tag, domain, code, external_id };
    let after = cursor(after.as_deref(), LinkHandle::parse)?;
    let page = caller
        .state
        .links
        .search
        .list(&caller.workspace, &filter, after, page_size(limit)?, &caller.root)
        .await?;
    Ok(HttpResponse::Ok().json(List {
        data: page.links.into_iter().map(|link| LinkBody::new(link, &caller)).collect(),
        next_cursor: page.next.map(|next| next.to_string()),
    }))
}

/// Read a link
#[utoipa::path(get, path = "/v1/links/{id}", tag = "Links", params(("id" = String, Path)), responses(
    (status = 200, body = LinkBody, description = "The link"),
))]
pub(super) async fn show_link(caller: Reader, id: Path<String>) -> Reply {
    let link = caller.state.links.search.get(caller.workspace.id, handle(&id)?).await?;
    Ok(HttpResponse::Ok().json(LinkBody::new(link, &caller)))
}

/// Change a link
#[utoipa::path(patch, path = "/v1/links/{id}", tag = "Links", params(("id" = String, Path)), request_body = LinkInput, responses(
    (status = 200, body = LinkBody, description = "The changed link"),
))]
pub(super) async fn change_link(caller: Writer, id: Path<String>, payload: Payload) -> Reply {
    let input = caller.body(payload).await?;
    let link = caller.state.links.editor.update(&caller.write_context(), handle(&id)?, &input).await?;
    Ok(HttpResponse::Ok().json(LinkBody::new(link, &caller)))
}

/// Delete a link
///
/// Only this workspace can use its code again.
#[utoipa::path(delete, path = "/v1/links/{id}", tag = "Links", params(("id" = String, Path)), responses(
    (status = 204, description = "It is deleted"),
))]
pub(super) async fn delete_link(caller: Writer, id: Path<String>) -> Reply {
    caller.state.links.editor.delete(&caller.write_context(), handle(&id)?).await?;
    Ok(HttpResponse::NoContent().finish())
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct QrQuery {
    #[serde(default)]
    #[param(inline)]
    format: QrFormat,
}

/// Draw a link's QR code
#[utoipa::path(get, path = "/v1/links/{id}/qr", tag = "Links", params(("id" = String, Path), QrQuery), responses(
    (status = 200, description = "At least 512 pixels wide", content(("image/svg+xml"), ("image/png"))),
))]
pub(super) async fn draw_qr(caller: Reader, id: Path<String>) -> Reply {
    let QrQuery { format } = caller.query()?;
    let link = caller.state.links.search.get(caller.workspace.id, handle(&id)?).await?;
    Ok(format.draw(&LinkBody::new(link, &caller).short_url)?)
}
