//! The store on one Redis, behind Sentinel or on a Cluster. It uses the same keys as ufus.
//!
//! Those keys fall in different Cluster slots, so no atomic step touches two of them. The exceptions are
//! a batch of clicks and a list of links, which are one step where their keys are on one server or slot.

mod address;
mod cache;
mod clicks;
mod client;
mod feed;
mod format;
mod key_scan;
mod keys;
mod links;
mod records;
mod routes;
mod script;
mod server;
mod startup;

use std::sync::atomic::AtomicBool;

pub use address::RedisAddress;
pub use cache::{RedisCache, RedisCacheEntry};
use client::Client;
use keys::Keys;
use server::Traffic;

use super::format::WriteSwitch;

pub struct RedisSettings {
    pub address: RedisAddress,
    pub key_prefix: String,
}

pub(super) struct RedisStore {
    redis: Client,
    keys: Keys,
    /// Whether a write may have been applied without its change reaching the change feed.
    has_unannounced_write: AtomicBool,
    write_switch: WriteSwitch,
}
