mod conformance;
mod formats;
mod opening;
mod redis_keys;
