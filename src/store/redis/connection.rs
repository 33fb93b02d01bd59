//! One multiplexed connection, shared by all callers.
//!
//! A checkout from deadpool costs a `PING`, so the connection is kept between calls. After a
//! failure we go back to the pool, which tests it and dials again, for one caller at a time.

use std::sync::Arc;

use deadpool_redis::{
    PoolError,
    cluster::{self, ClusterConnection},
    redis::{
        AsyncConnectionConfig, Cmd, ErrorKind, FromRedisValue, Pipeline, RedisError, RedisFuture,
        RedisResult, ScriptInvocation, ServerErrorKind, Value,
        aio::{ConnectionLike, MultiplexedConnection},
        cluster_routing::{MultipleNodeRoutingInfo, RoutingInfo, SingleNodeRoutingInfo},
    },
};
use parking_lot::Mutex;

use super::RedisAddress;
use crate::store::{DEADLINE, StoreError, StoreResult, within_deadline};

enum Pool {
    Single(deadpool_redis::Pool),
    Cluster(cluster::Pool),
}

#[derive(Clone)]
enum Handle {
    Single(MultiplexedConnection),
    Cluster(ClusterConnection),
}

pub(super) struct Connection {
    pool: Pool,
    current: Mutex<Option<Arc<Handle>>>,
}

/// A server that holds keys: the only one, or a primary of the Cluster.
pub(super) struct Primary(Option<SingleNodeRoutingInfo>);

impl Connection {
    pub fn new(address: &RedisAddress) -> StoreResult<Self> {
        let pool = match address {
            RedisAddress::Single(info) => {
                let config = AsyncConnectionConfig::new()
                    .set_connection_timeout(Some(DEADLINE))
                    .set_response_timeout(Some(DEADLINE / 2));
                let manager = deadpool_redis::Manager::new_with_config((**info).clone(), config)?;
                deadpool_redis::Pool::builder(manager).max_size(1).build().map(Pool::Single)
            }
            RedisAddress::Cluster(nodes) => {
                let manager = cluster::Manager::new(nodes.clone(), false)?;
                cluster::Pool::builder(manager).max_size(1).build().map(Pool::Cluster)
            }
        };
        Ok(Self { pool: pool.map_err(StoreError::new)?, current: Mutex::default() })
    }

    pub fn is_cluster(&self) -> bool {
        matches!(self.pool, Pool::Cluster(_))
    }

    pub async fn query<T: FromRedisValue>(&self, command: &Cmd) -> StoreResult<T> {
        self.call(|mut handle| async move { command.query_async(&mut handle).await }).await
    }

    pub async fn invoke<T: FromRedisValue>(&self, script: &ScriptInvocation<'_>) -> StoreResult<T> {
        self.call(|mut handle| async move { script.invoke_async(&mut handle).await }).await
    }

    /// In the same order each time.
    pub async fn primaries(&self) -> StoreResult<Vec<Primary>> {
        if !self.is_cluster() {
            return Ok(vec![Primary(None)]);
        }
        let everywhere = RoutingInfo::MultiNode((MultipleNodeRoutingInfo::AllMasters, None));
        let mut answers: Vec<(String, Value)> = self.route(Cmd::new().arg("PING"), Some(everywhere)).await?;
        answers.sort_by(|(one, _), (other, _)| one.cmp(other));
        let primary = |address: &str| {
            let (host, port) = address.rsplit_once(':')?;
            Some(Primary(Some(SingleNodeRoutingInfo::ByAddress {
                host: host.to_owned(),
                port: port.parse().ok()?,
            })))
        };
        let primaries: Option<_> = answers.iter().map(|(address, _)| primary(address)).collect();
        primaries.ok_or_else(|| StoreError::new("a Cluster node has an unreadable address"))
    }

    pub async fn query_on<T: FromRedisValue>(&self, primary: &Primary, command: &Cmd) -> StoreResult<T> {
        self.route(command, primary.0.clone().map(RoutingInfo::SingleNode)).await
    }

    async fn route<T: FromRedisValue>(&self, command: &Cmd, routing: Option<RoutingInfo>) -> StoreResult<T> {
        let routing = &routing;
        self.call(|handle| async move {
            match (handle, routing) {
                (Handle::Cluster(mut cluster), Some(routing)) => {
                    let answer = cluster.route_command(command.clone(), routing.clone()).await?;
                    Ok(T::from_redis_value(answer.extract_error()?)?)
                }
                (mut handle, _) => command.query_async(&mut handle).await,
            }
        })
        .await
    }

    /// Sends once more on a fresh connection if the kept one turns out to be lost.
    async fn call<T, F>(&self, send: impl Fn(Handle) -> F) -> StoreResult<T>
    where
        F: Future<Output = RedisResult<T>>,
    {
        within_deadline(async {
            let handle = self.handle().await?;
            match send(Handle::clone(&handle)).await {
                // The Cluster client reconnects and resends by itself.
                Err(error) if (is_lost(&error) || is_demoted(&error)) && !self.is_cluster() => {
                    let was_current =
                        self.current.lock().take_if(|current| Arc::ptr_eq(current, &handle)).is_some();
                    // After a failover the old primary still passes the pool's `PING`.
                    if let Pool::Single(pool) = &self.pool
                        && was_current
                        && is_demoted(&error)
                    {
                        drop(deadpool_redis::Connection::take(pool.get().await?));
                    }
                    StoreResult::Ok(send(Handle::clone(&*self.handle().await?)).await?)
                }
                outcome => Ok(outcome?),
            }
        })
        .await
    }

    async fn handle(&self) -> StoreResult<Arc<Handle>> {
        if let Some(handle) = self.current.lock().clone() {
            return Ok(handle);
        }
        let handle = Arc::new(match &self.pool {
            Pool::Single(pool) => Handle::Single(MultiplexedConnection::clone(&*pool.get().await?)),
            Pool::Cluster(pool) => Handle::Cluster(ClusterConnection::clone(&*pool.get().await?)),
        });
        *self.current.lock() = Some(Arc::clone(&handle));
        Ok(handle)
    }
}

fn is_lost(error: &RedisError) -> bool {
    error.is_io_error() || error.is_unrecoverable_error()
}

fn is_demoted(error: &RedisError) -> bool {
    error.kind() == ErrorKind::Server(ServerErrorKind::ReadOnly)
}

impl ConnectionLike for Handle {
    fn req_packed_command<'a>(&'a mut self, command: &'a Cmd) -> RedisFuture<'a, Value> {
        match self {
            Self::Single(single) => single.req_packed_command(command),
            Self::Cluster(cluster) => cluster.req_packed_command(command),
        }
    }

    fn req_packed_commands<'a>(
        &'a mut self,
        pipeline: &'a Pipeline,
        offset: usize,
        count: usize,
    ) -> RedisFuture<'a, Vec<Value>> {
        match self {
            Self::Single(single) => single.req_packed_commands(pipeline, offset, count),
            Self::Cluster(cluster) => cluster.req_packed_commands(pipeline, offset, count),
        }
    }

    fn get_db(&self) -> i64 {
        match self {
            Self::Single(single) => single.get_db(),
            Self::Cluster(cluster) => cluster.get_db(),
        }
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

impl From<PoolError> for StoreError {
    fn from(error: PoolError) -> Self {
        match error {
            PoolError::Backend(error) => error.into(),
            error => Self::new(error),
        }
    }
}
