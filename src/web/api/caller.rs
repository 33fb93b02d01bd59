//! A handler can only get at a workspace through one of these extractors, which check the key.

use actix_web::{
    FromRequest, HttpRequest, dev,
    web::{Bytes, Data, Payload},
};
use futures_util::future::LocalBoxFuture;
use serde::{Serialize, de::DeserializeOwned};
use url::form_urlencoded;
use utoipa::ToSchema;

use super::problem::Problem;
use crate::{
    error::Error,
    links::WriteContext,
    model::{Actor, Origin, Scope, Workspace},
    support::json,
    web::{
        State,
        http::{body, client},
    },
};

const USUAL_PAGE: u16 = 50;
const MAX_PAGE: u16 = 1000;

pub(super) type Reader = Caller<false>;
pub(super) type Writer = Caller<true>;

pub(super) struct Caller<const WRITES: bool> {
    pub workspace: Workspace,
    key_id: String,
    pub root: Origin,
    pub state: Data<State>,
    pub request: HttpRequest,
}

impl<const WRITES: bool> FromRequest for Caller<WRITES> {
    type Error = Problem;
    type Future = LocalBoxFuture<'static, Result<Self, Problem>>;

    fn from_request(request: &HttpRequest, _: &mut dev::Payload) -> Self::Future {
        let request = request.clone();
        Box::pin(async move {
            let state = Data::<State>::extract(&request).await.map_err(Error::internal)?;
            let key = client::bearer(&request).ok_or(Error::Unauthorized)?;
            let (workspace, key) =
                state.tenants.authorize(key, if WRITES { Scope::Write } else { Scope::Read }).await?;
            Ok(Self { workspace, key_id: key.id, root: client::root(&request, &state), state, request })
        })
    }
}

impl<const WRITES: bool> Caller<WRITES> {
    pub fn query<T: DeserializeOwned>(&self) -> Result<T, Error> {
        let pairs = form_urlencoded::parse(self.request.query_string().as_bytes());
        serde_path_to_error::deserialize(serde_urlencoded::Deserializer::new(pairs))
            .map_err(|error| json::invalid(&error, "query"))
    }

    pub async fn body<T: DeserializeOwned>(&self, payload: Payload) -> Result<T, Error> {
        json::parse(&self.bytes(payload, body::MAX_BYTES).await?)
    }

    pub async fn bytes(&self, payload: Payload, limit: usize) -> Result<Bytes, Error> {
        body::read(&self.request, payload, limit).await
    }
}

impl Writer {
    pub fn actor(&self) -> Actor {
        Actor::Key(self.key_id.clone())
    }

    pub fn write_context(&self) -> WriteContext<'_> {
        WriteContext { actor: self.actor(), workspace: &self.workspace, root: &self.root }
    }
}

#[derive(Serialize, ToSchema)]
pub(super) struct List<T> {
    pub data: Vec<T>,
    /// Send it as `cursor` for the next page. Only `null` is the end: a filtered page may be short or empty.
    #[schema(required)]
    pub next_cursor: Option<String>,
}

pub(super) fn page_size(limit: Option<u16>) -> Result<u16, Error> {
    match limit.unwrap_or(USUAL_PAGE) {
        limit @ 1..=MAX_PAGE => Ok(limit),
        _ => Err(Error::invalid("limit", format_args!("must be from 1 to {MAX_PAGE}"))),
    }
}

/// An empty cursor is the start, which suits a client's loop.
pub(super) fn cursor<T>(text: Option<&str>, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>, Error> {
    let text = text.filter(|text| !text.is_empty());
    text.map(|text| parse(text).ok_or_else(|| Error::invalid("cursor", "is not a next_cursor of this list")))
        .transpose()
}
