//! One Redis server, over one multiplexed connection that all callers share.
//!
//! A checkout from deadpool costs a `PING`, so the connection is kept between calls. After a
//! failure we go back to the pool, which tests it and dials again, for one caller at a time.

use std::{io, sync::Arc};

use deadpool_redis::{
    Manager, Pool, PoolError,
    redis::{
        AsyncConnectionConfig, Cmd, ConnectionAddr, ConnectionInfo, ErrorKind, FromRedisValue, Pipeline,
        RedisError, RedisResult, ServerErrorKind, Value,
        aio::{ConnectionLike, MultiplexedConnection},
    },
};
use parking_lot::Mutex;

use crate::store::DEADLINE;

pub(super) struct Node {
    pub address: ConnectionAddr,
    pool: Pool,
    current: Mutex<Option<Arc<MultiplexedConnection>>>,
}

impl Node {
    pub fn new(info: ConnectionInfo) -> RedisResult<Arc<Self>> {
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(DEADLINE))
            .set_response_timeout(Some(DEADLINE / 2));
        let address = info.addr().clone();
        let pool = Pool::builder(Manager::new_with_config(info, config)?).max_size(1).build();
        Ok(Arc::new(Self { address, pool: pool.map_err(io::Error::other)?, current: Mutex::default() }))
    }

    pub fn host(&self) -> &str {
        match &self.address {
            ConnectionAddr::Tcp(host, _) | ConnectionAddr::TcpTls { host, .. } => host,
            _ => "",
        }
    }

    pub async fn query<T: FromRedisValue>(&self, command: &Cmd) -> RedisResult<T> {
        self.call(|mut connection| async move { command.query_async(&mut connection).await }).await
    }

    /// A command that the server refuses has its error as its value.
    pub async fn pipeline(&self, commands: &Pipeline) -> RedisResult<Vec<Value>> {
        self.call(|mut connection| async move {
            connection.req_packed_commands(commands, 0, commands.len()).await
        })
        .await
    }

    pub async fn call<T, F>(&self, send: impl FnOnce(MultiplexedConnection) -> F) -> RedisResult<T>
    where
        F: Future<Output = RedisResult<T>>,
    {
        let connection = self.connection().await?;
        let outcome = send(MultiplexedConnection::clone(&connection)).await;
        if let Err(error) = &outcome
            && needs_new_connection(error)
            && self.current.lock().take_if(|current| Arc::ptr_eq(current, &connection)).is_some()
            && is_demoted(error)
        {
            // The address may lead to the new primary by now, and the old one still passes the pool's `PING`.
            self.pool.retain(|_, _| false);
        }
        outcome
    }

    async fn connection(&self) -> RedisResult<Arc<MultiplexedConnection>> {
        if let Some(connection) = self.current.lock().clone() {
            return Ok(connection);
        }
        let checked = self.pool.get().await.map_err(|error| match error {
            PoolError::Backend(error) => error,
            error => io::Error::other(error).into(),
        })?;
        Ok(Arc::clone(self.current.lock().insert(Arc::new(MultiplexedConnection::clone(&checked)))))
    }
}

pub(super) fn needs_new_connection(error: &RedisError) -> bool {
    error.is_io_error() || error.is_unrecoverable_error() || is_demoted(error)
}

fn is_demoted(error: &RedisError) -> bool {
    error.kind() == ErrorKind::Server(ServerErrorKind::ReadOnly)
}
