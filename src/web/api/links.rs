//! The workspace API's routes for links.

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
    auth::{Authorized, ReadKey, WriteKey},
    pagination::{List, page_size, parse_cursor},
    problem::{ApiResult, ProblemBody},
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
    /// The number of visits by people that were redirected. It lags by at most two seconds.
    clicks: u64,
    /// The number of visits by crawlers and chat previews.
    bot_clicks: u64,
    #[schema(value_type = Option<String>, format = DateTime)]
    last_clicked_at: Option<Timestamp>,
    #[schema(value_type = String, format = DateTime)]
    created_at: Option<Timestamp>,
    #[schema(value_type = String, format = DateTime)]
    updated_at: Option<Timestamp>,
}

impl LinkBody {
    fn new<Key>(link: Link, caller: &Authorized<Key>) -> Self {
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
            has_password: settings.password.is_some(),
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

    /// The status is 201 for a new link, and 200 for one that existed already.
    fn with_status(created: Created, caller: &Authorized<WriteKey>) -> (StatusCode, Self) {
        match created {
            Created::New(link) => (StatusCode::CREATED, Self::new(link, caller)),
            Created::Existing(link) => (StatusCode::OK, Self::new(link, caller)),
        }
    }
}

/// A malformed id gives 404, as an unknown one does.
pub(super) fn parse_link_id(id: &str) -> Result<LinkHandle, Error> {
    LinkHandle::parse(id).ok_or(Error::NoSuchLink)
}

/// Create a link
#[utoipa::path(post, path = "/v1/links", tag = "Links", request_body = LinkInput, responses(
    (status = 201, body = LinkBody, description = "The new link"),
    (status = 200, body = LinkBody, description = "An existing link, found through `external_id` or `reuse`"),
))]
pub(super) async fn create_link(caller: Authorized<WriteKey>, payload: Payload) -> ApiResult {
    let input = caller.json_body(payload).await?;
    let created = caller.state.links.creator.create(&caller.write_context(), input).await?;
    let (status, link) = LinkBody::with_status(created, &caller);
    Ok(HttpResponse::build(status).json(link))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = Bulk)]
struct BulkInput<'a> {
    /// The links to create. At most 20 of them may have a password.
    #[serde(borrow)]
    #[schema(value_type = Vec<LinkInput>, max_items = 1000)]
    links: AtMost<&'a RawValue, MAX_IN_BULK>,
}

#[derive(Serialize, ToSchema)]
struct BulkResults {
    /// One result for each item of `links`, in the same order.
    results: Vec<BulkResult>,
}

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
enum BulkResult {
    Link { status: u16, link: Box<LinkBody> },
    Error { status: u16, error: ProblemBody },
}

/// Create up to 1,000 links
///
/// Every valid link is created, and each invalid one gets its own error. For the rate limit, the whole
/// request counts as one write.
#[utoipa::path(post, path = "/v1/links/bulk", tag = "Links", request_body = BulkInput, responses(
    (status = 200, body = BulkResults, description = "A result for each link"),
))]
pub(super) async fn create_links(caller: Authorized<WriteKey>, payload: Payload) -> ApiResult {
    let body = caller.raw_body(payload, MAX_FILE_BYTES).await?;
    let BulkInput { links: AtMost(rows) } = json::parse(&body)?;
    // Each row is parsed separately, so that a malformed one does not fail the others.
    let inputs = rows.iter().map(|row| json::parse(row.get().as_bytes())).collect();
    let outcomes = caller.state.links.creator.create_many(&caller.write_context(), inputs).await?;
    let to_result = |outcome: Result<Created, Error>| match outcome {
        Ok(created) => {
            let (status, link) = LinkBody::with_status(created, &caller);
            BulkResult::Link { status: status.as_u16(), link: link.into() }
        }
        Err(error) => {
            let error = ProblemBody::from(&error);
            BulkResult::Error { status: error.status, error }
        }
    };
    Ok(HttpResponse::Ok().json(BulkResults { results: outcomes.into_iter().map(to_result).collect() }))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct ListQuery {
    /// Text to find in the code, the URL or the title. Letter case is ignored.
    q: Option<String>,
    tag: Option<String>,
    domain: Option<String>,
    code: Option<String>,
    external_id: Option<String>,
    /// The most links to return.
    #[param(minimum = 1, maximum = 1000, default = 50)]
    limit: Option<u16>,
    /// The `next_cursor` of the previous page.
    cursor: Option<String>,
}

/// List links, newest first
#[utoipa::path(get, path = "/v1/links", tag = "Links", params(ListQuery), responses(
    (status = 200, body = List<LinkBody>, description = "A page of links"),
))]
pub(super) async fn list_links(caller: Authorized<ReadKey>) -> ApiResult {
    let ListQuery { q, tag, domain, code, external_id, limit, cursor } = caller.query()?;
    let filter = Filter { text: q, tag, domain, code, external_id };
    let after = parse_cursor(cursor.as_deref(), LinkHandle::parse)?;
    let limit = page_size(limit)?;
    let page = caller.state.links.search.list(&caller.workspace, &filter, after, limit, &caller.root).await?;
    Ok(HttpResponse::Ok().json(List {
        data: page.links.into_iter().map(|link| LinkBody::new(link, &caller)).collect(),
        next_cursor: page.next.map(|next| next.to_string()),
    }))
}

/// Read a link
#[utoipa::path(get, path = "/v1/links/{id}", tag = "Links", params(("id" = String, Path)), responses(
    (status = 200, body = LinkBody, description = "The link"),
))]
pub(super) async fn show_link(caller: Authorized<ReadKey>, id: Path<String>) -> ApiResult {
    let link = caller.state.links.search.get(caller.workspace.id, parse_link_id(&id)?).await?;
    Ok(HttpResponse::Ok().json(LinkBody::new(link, &caller)))
}

/// Change a link
#[utoipa::path(patch, path = "/v1/links/{id}", tag = "Links", params(("id" = String, Path)), request_body = LinkInput, responses(
    (status = 200, body = LinkBody, description = "The changed link"),
))]
pub(super) async fn change_link(
    caller: Authorized<WriteKey>,
    id: Path<String>,
    payload: Payload,
) -> ApiResult {
    let input = caller.json_body(payload).await?;
    let link = caller.state.links.editor.update(&caller.write_context(), parse_link_id(&id)?, &input).await?;
    Ok(HttpResponse::Ok().json(LinkBody::new(link, &caller)))
}

/// Delete a link
///
/// Afterwards, only this workspace can use the link's code again.
#[utoipa::path(delete, path = "/v1/links/{id}", tag = "Links", params(("id" = String, Path)), responses(
    (status = 204, description = "The link was deleted"),
))]
pub(super) async fn delete_link(caller: Authorized<WriteKey>, id: Path<String>) -> ApiResult {
    caller.state.links.editor.delete(&caller.write_context(), parse_link_id(&id)?).await?;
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
    (status = 200, description = "The QR code, at least 512 pixels wide", content(("image/svg+xml"), ("image/png"))),
))]
pub(super) async fn draw_qr(caller: Authorized<ReadKey>, id: Path<String>) -> ApiResult {
    let QrQuery { format } = caller.query()?;
    let link = caller.state.links.search.get(caller.workspace.id, parse_link_id(&id)?).await?;
    Ok(format.draw(&LinkBody::new(link, &caller).short_url)?)
}
