//! Health checks, metrics and logs for the operator.

pub(super) mod access_log;
pub(super) mod health;
pub(super) mod metrics;
pub(super) mod script_errors;
