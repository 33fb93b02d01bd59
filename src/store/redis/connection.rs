//! Takes each command to the server that has its key, through failovers and moved slots.

use std::{io, sync::Arc, time::Duration};

use deadpool_redis::redis::{
    Arg, Cmd, ErrorKind, FromRedisValue, Pipeline, RedisError, RedisResult, ServerErrorKind, Value, pipe,
};
use futures_util::future::{OptionFuture, join_all};

use super::{
    RedisAddress,
    address::Kind,
    node::{Node, needs_new_connection},
    routes::{Routes, Table},
    script,
};
use crate::store::{StoreError, StoreResult, within_deadline};

/// While a slot moves, a script whose keys are on both sides has to wait.
const RETRY_PAUSE: Duration = Duration::from_millis(20);
/// Few enough that the last of them is answered well within the deadline.
const COMMANDS_AT_ONCE: usize = 500;

pub(super) struct Connection(Arc<Routes>);

impl Connection {
    pub fn new(address: &RedisAddress) -> StoreResult<Self> {
        Ok(Self(Routes::new(address)?))
    }

    pub fn is_cluster(&self) -> bool {
        matches!(self.0.address.kind, Kind::Cluster)
    }

    /// Its first argument must be its key, unless it is a script.
    pub async fn query<T: FromRedisValue>(&self, command: &Cmd) -> StoreResult<T> {
        read(within_deadline(self.send(command)).await)
    }

    pub async fn query_all<T: FromRedisValue>(
        &self,
        commands: impl IntoIterator<Item = Cmd>,
    ) -> StoreResult<Vec<T>> {
        let commands = Vec::from_iter(commands);
        let mut answers = Vec::new();
        for commands in commands.chunks(COMMANDS_AT_ONCE) {
            for answer in self.query_each(commands).await {
                answers.push(answer?);
            }
        }
        Ok(answers)
    }

    /// Each server gets its commands in pipelines, and fails alone.
    pub async fn query_each<T: FromRedisValue>(&self, commands: &[Cmd]) -> Vec<StoreResult<T>> {
        let table = match self.table().await {
            Ok(table) => table,
            Err(error) => return commands.iter().map(|_| Err(error.clone())).collect(),
        };
        let owners: Vec<_> = commands.iter().map(|command| table.node_for(key_of(command))).collect();
        let on_server = async |node: &Arc<Node>| {
            let is_here = |place: &usize| owners[*place].is_some_and(|owner| Arc::ptr_eq(owner, node));
            let places = Vec::from_iter((0..commands.len()).filter(is_here));
            let mut answers = Vec::new();
            for places in places.chunks(COMMANDS_AT_ONCE) {
                match within_deadline(
                    self.send_all(node, places.iter().map(|place| &commands[*place]).collect()),
                )
                .await
                {
                    Ok(more) => answers.extend(more.into_iter().map(|answer| Ok(answer?))),
                    Err(error) => {
                        answers.resize(commands.len(), Err(error));
                        break;
                    }
                }
            }
            places.into_iter().zip(answers).collect::<Vec<_>>()
        };
        let mut answers: Vec<_> =
            join_all(table.primaries.iter().map(on_server)).await.into_iter().flatten().collect();
        answers.sort_by_key(|(place, _)| *place);
        answers.into_iter().map(|(_, answer)| read(answer)).collect()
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

    /// What the pipeline does not settle is sent again on its own.
    async fn send_all(&self, node: &Node, commands: Vec<&Cmd>) -> StoreResult<Vec<RedisResult<Value>>> {
        let mut pipeline = Pipeline::with_capacity(commands.len());
        commands.iter().for_each(|command| _ = pipeline.add_command((*command).clone()));
        let mut answers: Vec<_> = node
            .pipeline(&pipeline)
            .await
            .unwrap_or_default()
            .into_iter()
            .map(Value::extract_error)
            .collect();
        answers.resize_with(commands.len(), || Err(io::Error::from(io::ErrorKind::NotConnected).into()));
        let failed =
            answers.iter_mut().zip(commands).filter(|(answer, _)| answer.as_ref().is_err_and(is_passing));
        let mut retries = failed.map(async |(answer, command)| {
            *answer = Box::pin(self.send(command)).await;
            answer.as_ref().err().filter(|error| needs_new_connection(error)).cloned()
        });
        // The first may load the scripts for all, or show that the server is gone.
        if let Some(error) = OptionFuture::from(retries.next()).await.flatten() {
            return Err(error.into());
        }
        join_all(retries).await;
        Ok(answers)
    }

    /// Sends once more after a lost connection or a failover. Only the deadline ends a chase after a slot.
    async fn send(&self, command: &Cmd) -> RedisResult<Value> {
        let key = key_of(command);
        let mut sent_to = None;
        let mut is_asked_for = false;
        let mut may_resend = true;
        let mut hops = 0;
        loop {
            let node = match sent_to.take() {
                Some(node) => node,
                None => self.0.table().await?.node_for(key).cloned().ok_or(io::Error::other("no primary"))?,
            };
            let outcome = match std::mem::take(&mut is_asked_for) {
                true => Box::pin(query_during_a_move(&node, command)).await,
                false => node.query(command).await,
            };
            let Err(error) = &outcome else { return outcome };
            hops += 1;
            match (error.kind(), error.redirect_node()) {
                (kind, Some((address, _))) if matches!(self.0.address.kind, Kind::Cluster) => {
                    let (host, port) = address.rsplit_once(':').unwrap_or_default();
                    let host = if host.is_empty() { node.host() } else { host };
                    let port = port.parse().map_err(io::Error::other)?;
                    sent_to = Some(self.0.node(&self.0.address.at(host, port))?);
                    is_asked_for = kind == ErrorKind::Server(ServerErrorKind::Ask);
                }
                (ErrorKind::Server(ServerErrorKind::TryAgain), _) => {}
                (ErrorKind::Server(ServerErrorKind::NoScript), _) => {
                    Value::Array(Box::pin(node.pipeline(&script::load_all())).await?).extract_error()?;
                }
                _ if needs_new_connection(error) && std::mem::take(&mut may_resend) => {
                    // With no answer, the old route is all there is.
                    _ = Box::pin(self.0.look_again()).await;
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
    node.pipeline(&both).await?.pop().unwrap_or(Value::Nil).extract_error()
}

fn is_passing(error: &RedisError) -> bool {
    use ServerErrorKind::{Ask, Moved, NoScript, TryAgain};
    needs_new_connection(error)
        || matches!(error.kind(), ErrorKind::Server(Moved | Ask | TryAgain | NoScript))
}

fn key_of(command: &Cmd) -> &[u8] {
    let argument = |place| match command.args_iter().nth(place) {
        Some(Arg::Simple(bytes)) => bytes,
        _ => b"",
    };
    argument(if argument(0) == b"EVALSHA" { 3 } else { 1 })
}

fn read<T: FromRedisValue>(answer: StoreResult<Value>) -> StoreResult<T> {
    Ok(T::from_redis_value(answer?).map_err(RedisError::from)?)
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
