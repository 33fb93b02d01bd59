mod conformance;
mod formats;
mod opening;
mod redis_connections;
mod redis_keys;
