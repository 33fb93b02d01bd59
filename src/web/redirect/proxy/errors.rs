//! Logs the failures of origins.

use std::{fmt::Display, iter, num::NonZeroU32, sync::LazyLock};

use crate::{error::Error, model::DomainId, support::rate_limit::RateLimit, tenants::TenantHost};

/// Warns at most once a minute for each domain, because every visitor runs into the same failure.
pub(super) fn log_origin_failure(host: &TenantHost, cause: impl Display) {
    static WARNINGS: LazyLock<RateLimit<DomainId>> = LazyLock::new(|| RateLimit::per_minute(NonZeroU32::MIN));
    let level = if WARNINGS.check(&host.claim.domain).is_ok() { log::Level::Warn } else { log::Level::Debug };
    log::log!(level, host = host.name.as_str(), cause:%; "an origin did not answer");
}

/// Logs an error of the HTTP client with its chain of causes, and returns the error for the visitor.
pub(super) fn origin_down(host: &TenantHost, error: &(dyn std::error::Error + 'static)) -> Error {
    let causes = iter::successors(Some(error), |cause| cause.source());
    // If the visitor cut off an upload, the origin did nothing wrong.
    let is_caused_by_visitor =
        causes.clone().any(|cause| cause.downcast_ref().is_some_and(hyper::Error::is_user));
    if !is_caused_by_visitor {
        log_origin_failure(host, causes.map(ToString::to_string).collect::<Vec<_>>().join(": "));
    }
    Error::OriginDown
}
