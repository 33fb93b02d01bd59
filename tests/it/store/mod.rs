mod conformance;
mod format_number;
mod formats;
mod opening;
mod redis_keys;
