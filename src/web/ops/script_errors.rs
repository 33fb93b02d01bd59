//! The route to which our pages report JavaScript errors. The server passes them on to Sentry, so the
//! pages need no script from another host.

use std::num::NonZeroU32;

use actix_web::{
    HttpMessage, HttpRequest, HttpResponse,
    web::{Data, Payload, ServiceConfig},
};
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use serde::Deserialize;

use crate::{
    error::Error,
    support::rate_limit::{ClientNetwork, RateLimit},
    telemetry::ScriptError,
    web::{
        State, assets,
        http::{
            body, client,
            ufus_format::{UfusResult, post},
        },
    },
};

const MAX_BODY_BYTES: usize = 4096;
const MAX_MESSAGE_BYTES: usize = 300;
const REPORTS_PER_ADDRESS_PER_MINUTE: NonZeroU32 = NonZeroU32::new(5).unwrap();
/// Anyone can post a report, and Sentry charges by the event, so the total is limited too.
const TOTAL_REPORTS_PER_HOUR: NonZeroU32 = NonZeroU32::new(60).unwrap();

pub(in crate::web) struct RateLimits {
    per_address: RateLimit<ClientNetwork>,
    overall: DefaultDirectRateLimiter,
}

impl Default for RateLimits {
    fn default() -> Self {
        Self {
            per_address: RateLimit::per_minute(REPORTS_PER_ADDRESS_PER_MINUTE),
            overall: RateLimiter::direct(Quota::per_hour(TOTAL_REPORTS_PER_HOUR)),
        }
    }
}

#[derive(Deserialize)]
struct Report {
    message: String,
    script: String,
    line: u32,
    column: u32,
}

pub(in crate::web) fn routes(routes: &mut ServiceConfig) {
    routes.service(post("/app/script-errors", report_script_error));
}

async fn report_script_error(request: HttpRequest, state: Data<State>, payload: Payload) -> UfusResult {
    let limits = &state.script_error_limits;
    limits.per_address.check(&client::ip_address(&request, &state).into())?;
    // Another site's page cannot send this content type without a CORS preflight, which this route refuses.
    if request.content_type() != "application/json" {
        return Err(Error::Malformed("The report must be sent as application/json.".to_owned()).into());
    }
    let report: Report = body::parse_json(&body::read(&request, payload, MAX_BODY_BYTES).await?)?;
    if !assets::exists(&report.script) {
        return Err(
            Error::Malformed("The report names a script that Waypost does not serve.".to_owned()).into()
        );
    }
    if limits.overall.check().is_ok() {
        let message = &report.message[..report.message.floor_char_boundary(MAX_MESSAGE_BYTES)];
        ScriptError { message, script: &report.script, line: report.line, column: report.column }.report();
    }
    Ok(HttpResponse::NoContent().finish())
}
