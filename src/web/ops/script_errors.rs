//! Our pages report their script errors here, so that they need no script from another host.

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
        State,
        api::{self, Answer},
        http::{body, client},
        site::assets,
    },
};

const MAX_BODY_BYTES: usize = 4096;
const MAX_MESSAGE_BYTES: usize = 300;
const A_MINUTE_FROM_ONE_ADDRESS: NonZeroU32 = NonZeroU32::new(5).unwrap();
/// Anyone can post here, and Sentry's plans count events.
const AN_HOUR_IN_ALL: NonZeroU32 = NonZeroU32::new(60).unwrap();

pub(crate) struct Limits {
    each_address: RateLimit<ClientNetwork>,
    in_all: DefaultDirectRateLimiter,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            each_address: RateLimit::per_minute(A_MINUTE_FROM_ONE_ADDRESS),
            in_all: RateLimiter::direct(Quota::per_hour(AN_HOUR_IN_ALL)),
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

pub(crate) fn routes(routes: &mut ServiceConfig) {
    routes.service(api::post("/app/script-errors", report_script_error));
}

async fn report_script_error(request: HttpRequest, state: Data<State>, payload: Payload) -> Answer {
    let limits = &state.script_error_limits;
    limits.each_address.check(&client::address(&request, &state).into())?;
    // Another site's page cannot send this type without a preflight, which we do not grant.
    if request.content_type() != "application/json" {
        return Err(Error::Malformed("The report must be sent as application/json.".to_owned()).into());
    }
    let report: Report = body::json(&body::read(&request, payload, MAX_BODY_BYTES).await?)?;
    if !assets::exists(&report.script) {
        return Err(Error::Malformed("The script is not one of ours.".to_owned()).into());
    }
    if limits.in_all.check().is_ok() {
        let message = &report.message[..report.message.floor_char_boundary(MAX_MESSAGE_BYTES)];
        ScriptError { message, script: &report.script, line: report.line, column: report.column }.report();
    }
    Ok(HttpResponse::NoContent().finish())
}
