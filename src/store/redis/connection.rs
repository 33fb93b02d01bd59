//! Takes each command to the server that has its key, through failovers and moved slots.

use std::{io, sync::Arc, time::Duration};

use deadpool_redis::redis::{
    Arg, Cmd, ErrorKind, FromRedisValue, Pipeline, RedisError, RedisFuture, RedisResult, ScriptInvocation,
    ServerErrorKind, Value, aio::ConnectionLike, pipe,
};

use super::{
    RedisAddress,
    address::Kind,
    node::{Node, needs_new_connection},
    routes::{Routes, Table},
};
use crate::store::{StoreError, StoreResult, within_deadline};

/// While a slot moves, a script whose keys are on both sides has to wait.
const RETRY_PAUSE: Duration = Duration::from_millis(20);

pub(super) struct Connection(Arc<Routes>);

impl Connection {
    pub fn new(address: &RedisAddress) -> StoreResult<Self> {
        Ok(Self(Routes::new(address)?))
    }

    pub fn is_cluster(&self) -> bool {
        matches!(self.0.address.kind, Kind::Cluster)
    }

    /// Its first argument must be its key.
    pub async fn query<T: FromRedisValue>(&self, command: &Cmd) -> StoreResult<T> {
        within_deadline(command.query_async(&mut Call { routes: &self.0, last: None })).await
    }

    pub async fn invoke<T: FromRedisValue>(&self, script: &ScriptInvocation<'_>) -> StoreResult<T> {
        within_deadline(script.invoke_async(&mut Call { routes: &self.0, last: None })).await
    }

    pub async fn table(&self) -> StoreResult<Arc<Table>> {
        within_deadline(self.0.table()).await
    }

    /// For a command with no key.
    pub async fn query_on<T: FromRedisValue>(&self, node: &Node, command: &Cmd) -> StoreResult<T> {
        let query = async {
            match node.query(command).await {
                Err(error) if needs_new_connection(&error) => node.query(command).await,
                outcome => outcome,
            }
        };
        within_deadline(query).await
    }
}

/// One command, or a script and its loading.
struct Call<'a> {
    routes: &'a Arc<Routes>,
    last: Option<Arc<Node>>,
}

impl Call<'_> {
    /// Sends once more after a lost connection or a failover. Only the deadline ends a chase after a slot.
    async fn send(&mut self, command: &Cmd) -> RedisResult<Value> {
        let key = match (argument(command, 0), &self.last) {
            (b"SCRIPT", Some(node)) => return node.query(command).await,
            (b"EVALSHA", _) => argument(command, 3),
            _ => argument(command, 1),
        };
        let (mut sent_to, mut is_asked_for, mut may_resend, mut hops) = (None, false, true, 0);
        loop {
            let node = match sent_to.take() {
                Some(node) => node,
                None => {
                    self.routes.table().await?.node_for(key).cloned().ok_or(io::Error::other("no primary"))?
                }
            };
            let node = self.last.insert(node);
            let outcome = match std::mem::take(&mut is_asked_for) {
                true => Box::pin(query_during_a_move(node, command)).await,
                false => node.query(command).await,
            };
            let Err(error) = &outcome else { return outcome };
            hops += 1;
            match (error.kind(), error.redirect_node()) {
                (kind, Some((address, _))) if matches!(self.routes.address.kind, Kind::Cluster) => {
                    let (host, port) = address.rsplit_once(':').unwrap_or_default();
                    let host = if host.is_empty() { node.host() } else { host };
                    let port = port.parse().map_err(io::Error::other)?;
                    sent_to = Some(self.routes.node(&self.routes.address.at(host, port))?);
                    is_asked_for = kind == ErrorKind::Server(ServerErrorKind::Ask);
                }
                (ErrorKind::Server(ServerErrorKind::TryAgain), _) => {}
                _ if needs_new_connection(error) && std::mem::take(&mut may_resend) => {
                    // With no answer, the old route is all there is.
                    _ = Box::pin(self.routes.look_again()).await;
                }
                _ => return outcome,
            }
            if hops > 2 {
                tokio::time::sleep(RETRY_PAUSE).await;
            }
        }
    }
}

/// A slot's next owner takes a command only right after `ASKING`.
async fn query_during_a_move(node: &Node, command: &Cmd) -> RedisResult<Value> {
    let mut both = pipe();
    both.cmd("ASKING").add_command(command.clone());
    let both = &both;
    let mut answers = node.call(|mut next| async move { next.req_packed_commands(both, 1, 1).await }).await?;
    answers.pop().unwrap_or(Value::Nil).extract_error()
}

fn argument(command: &Cmd, place: usize) -> &[u8] {
    match command.args_iter().nth(place) {
        Some(Arg::Simple(bytes)) => bytes,
        _ => b"",
    }
}

impl ConnectionLike for Call<'_> {
    fn req_packed_command<'a>(&'a mut self, command: &'a Cmd) -> RedisFuture<'a, Value> {
        Box::pin(self.send(command))
    }

    fn req_packed_commands<'a>(
        &'a mut self,
        _: &'a Pipeline,
        _: usize,
        _: usize,
    ) -> RedisFuture<'a, Vec<Value>> {
        Box::pin(async { Err(io::Error::other("a pipeline cannot be routed").into()) })
    }

    fn get_db(&self) -> i64 {
        self.routes.address.hosts[0].redis_settings().db()
    }
}

impl From<RedisError> for StoreError {
    fn from(error: RedisError) -> Self {
        // The client passes on rustls's error as text only.
        if error.to_string().contains("invalid peer certificate") {
            return Self::new(format_args!(
                "{error}. If the certificate is self-signed, as on Heroku, set REDIS_TLS_VERIFY=false"
            ));
        }
        Self::new(error)
    }
}
