//! Reading request bodies, within a size and a time.

use std::time::Duration;

use actix_web::{
    HttpMessage, HttpRequest,
    http::header::CONTENT_LENGTH,
    web::{Bytes, Payload},
};
use serde::de::DeserializeOwned;

use crate::error::Error;

pub(crate) const MAX_BYTES: usize = 256 * 1024;
/// For a bulk call, a whole map or an import.
pub(crate) const MAX_FILE_BYTES: usize = 32 << 20;
pub(crate) const MAX_FILE_ROWS: usize = 100_000;
const TIME_TO_SEND: Duration = Duration::from_secs(25);

/// Reads a form if `Content-Type` says so, and JSON otherwise.
pub(crate) async fn parse<T: DeserializeOwned>(request: &HttpRequest, payload: Payload) -> Result<T, Error> {
    let body = read(request, payload, MAX_BYTES).await?;
    if request.content_type().eq_ignore_ascii_case("application/x-www-form-urlencoded") {
        serde_urlencoded::from_bytes(&body)
            .map_err(|error| Error::Malformed(format!("The form cannot be read: {error}.")))
    } else {
        json(&body)
    }
}

pub(crate) fn json<T: DeserializeOwned>(body: &[u8]) -> Result<T, Error> {
    serde_json::from_slice(body).map_err(|error| {
        Error::Malformed(format!(
            "The body must be a JSON object, or a form sent as application/x-www-form-urlencoded: {:.200}.",
            error.to_string()
        ))
    })
}

pub(crate) async fn read(request: &HttpRequest, payload: Payload, limit: usize) -> Result<Bytes, Error> {
    let announced =
        request.headers().get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse::<usize>().ok());
    if announced.is_some_and(|length| length > limit) {
        return Err(Error::TooLarge { limit });
    }
    match tokio::time::timeout(TIME_TO_SEND, payload.to_bytes_limited(limit)).await {
        // Files saved on Windows often begin with a byte-order mark.
        Ok(Ok(Ok(body))) => Ok(body.slice_ref(body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body))),
        Ok(Err(_)) => Err(Error::TooLarge { limit }),
        Ok(Ok(Err(_))) | Err(_) => Err(Error::Malformed("The body did not arrive whole.".to_owned())),
    }
}
