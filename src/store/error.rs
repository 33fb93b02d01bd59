use std::{fmt::Display, sync::Arc};

use super::{FORMAT, STORE_TIMEOUT};
use crate::telemetry::{LogThrottle, counters};

static LOG_THROTTLE: LogThrottle = LogThrottle::new();

/// A call to the store failed. Whatever the cause, the caller can only try again later.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct StoreError(Arc<str>);

impl StoreError {
    pub fn new(cause: impl Display) -> Self {
        Self(cause.to_string().into())
    }

    pub fn timed_out() -> Self {
        Self::new(format_args!("no answer within {} seconds", STORE_TIMEOUT.as_secs()))
    }

    /// Logs the end of an outage. The next outage is logged again, but calls that began during this one
    /// and fail late are not.
    pub fn report_recovery() {
        log::info!("the store answers again");
        LOG_THROTTLE.suppress_for(2 * STORE_TIMEOUT);
    }

    /// Counts the error, and logs it unless another was logged recently.
    pub fn report(&self) {
        counters::STORE_ERRORS.add(1);
        if LOG_THROTTLE.allow() {
            log::error!(cause = &*self.0; "the store failed");
        }
    }
}

impl From<serde_json::Error> for StoreError {
    /// serde's own message may quote the record, which must not reach Sentry.
    fn from(error: serde_json::Error) -> Self {
        Self::new(format_args!("a stored record is damaged at column {}", error.column()))
    }
}

/// Why a store was not opened. Each message names the setting to check.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("cannot use the store in {setting}: {cause}")]
    Unusable { setting: &'static str, cause: StoreError },
    #[error(
        "the store in {setting} has format {found}, and this release knows formats up to {FORMAT}. Run a newer Waypost"
    )]
    NewerFormat { setting: &'static str, found: i64 },
    #[error(
        "the database in {setting} does not exist or has no Waypost tables. \
         Check {setting}, or run `waypost serve` or `waypost migrate` to create the tables"
    )]
    NotCreated { setting: &'static str },
    #[error(
        "the database in DATABASE_URL is empty, but the Redis in REDIS_URL contains links, which would stop working. \
         To move them, run `waypost backup FILE` with DATABASE_URL unset, and then `waypost restore FILE` with it set"
    )]
    WouldHideLinks,
}

impl OpenError {
    pub(super) fn check_format(setting: &'static str, found: i64) -> Result<(), Self> {
        if found > FORMAT { Err(Self::NewerFormat { setting, found }) } else { Ok(()) }
    }
}
