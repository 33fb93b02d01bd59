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
mod startup;

pub use address::RedisAddress;
use connection::Connection;
use keys::Keys;

pub struct RedisSettings {
    pub address: RedisAddress,
    pub key_prefix: String,
}

pub(super) struct RedisStore {
    redis: Connection,
    keys: Keys,
}
