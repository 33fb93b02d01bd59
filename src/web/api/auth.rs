//! The check of an API key.
//!
//! A handler of the workspace API can get its workspace only from [`Authorized`], so it cannot forget
//! the check, and its signature shows which key it needs.

use std::marker::PhantomData;

use actix_web::{
    FromRequest, HttpRequest, dev,
    web::{Bytes, Data, Payload},
};
use futures_util::future::LocalBoxFuture;
use serde::de::DeserializeOwned;
use url::form_urlencoded;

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

/// The kind of API key that a route needs.
pub(super) trait RequiredKey: 'static {
    const SCOPE: Scope;
}

/// Any valid key. A key that may write may also read.
pub(super) enum ReadKey {}

/// A key that may write.
pub(super) enum WriteKey {}

impl RequiredKey for ReadKey {
    const SCOPE: Scope = Scope::Read;
}

impl RequiredKey for WriteKey {
    const SCOPE: Scope = Scope::Write;
}

/// An extractor that accepts a request only if it has an API key of the kind `Key`.
pub(super) struct Authorized<Key> {
    /// The workspace that owns the key.
    pub workspace: Workspace,
    /// The root domain's address, on which short URLs are built.
    pub root: Origin,
    pub state: Data<State>,
    pub request: HttpRequest,
    key_id: String,
    required_key: PhantomData<Key>,
}

impl<Key: RequiredKey> FromRequest for Authorized<Key> {
    type Error = Problem;
    type Future = LocalBoxFuture<'static, Result<Self, Problem>>;

    fn from_request(request: &HttpRequest, _: &mut dev::Payload) -> Self::Future {
        let request = request.clone();
        Box::pin(async move {
            let state = Data::<State>::extract(&request).await.map_err(Error::internal)?;
            let token = client::bearer_token(&request).ok_or(Error::Unauthorized)?;
            let (workspace, key) = state.tenants.authorize(token, Key::SCOPE).await?;
            let root = client::root_origin(&request, &state);
            Ok(Self { workspace, root, state, request, key_id: key.id, required_key: PhantomData })
        })
    }
}

/// Handlers read their input through these methods, so that the key is checked before anything is parsed.
impl<Key> Authorized<Key> {
    pub fn query<T: DeserializeOwned>(&self) -> Result<T, Error> {
        let pairs = form_urlencoded::parse(self.request.query_string().as_bytes());
        serde_path_to_error::deserialize(serde_urlencoded::Deserializer::new(pairs))
            .map_err(|error| json::invalid(&error, "query"))
    }

    pub async fn json_body<T: DeserializeOwned>(&self, payload: Payload) -> Result<T, Error> {
        json::parse(&self.raw_body(payload, body::MAX_BYTES).await?)
    }

    pub async fn raw_body(&self, payload: Payload, max_bytes: usize) -> Result<Bytes, Error> {
        body::read(&self.request, payload, max_bytes).await
    }
}

impl Authorized<WriteKey> {
    pub fn actor(&self) -> Actor {
        Actor::Key(self.key_id.clone())
    }

    pub fn write_context(&self) -> WriteContext<'_> {
        WriteContext { actor: self.actor(), workspace: &self.workspace, root: &self.root }
    }
}
