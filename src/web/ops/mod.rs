//! Routes and logs for whoever runs the service.

pub(crate) mod access_log;
pub(crate) mod health;
pub(crate) mod metrics;
pub(crate) mod script_errors;
