//! The store on one Redis or on Redis Cluster, with the keys of ufus.
//!
//! Those keys fall in different Cluster slots, so no step here touches two of them, apart from
//! a batch of clicks on a single Redis.

mod address;
mod clicks;
mod connection;
mod feed;
mod keys;
mod links;
mod records;
mod startup;

pub use address::RedisAddress;
use connection::Connection;
use futures_util::future::try_join_all;
use keys::Keys;

use super::StoreResult;

/// Few enough that the last of them is answered well within the deadline.
const COMMANDS_AT_ONCE: usize = 500;

pub struct RedisSettings {
    pub address: RedisAddress,
    pub key_prefix: String,
}

pub(super) struct RedisStore {
    redis: Connection,
    keys: Keys,
}

/// Sends a command for each item without waiting for the one before. A pipeline cannot span slots.
async fn each<'a, I, T, F>(items: &'a [I], send: impl Fn(&'a I) -> F) -> StoreResult<Vec<T>>
where
    F: Future<Output = StoreResult<T>>,
{
    let mut answers = Vec::with_capacity(items.len());
    for items in items.chunks(COMMANDS_AT_ONCE) {
        answers.extend(try_join_all(items.iter().map(&send)).await?);
    }
    Ok(answers)
}
