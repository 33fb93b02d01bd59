//! Files on their way in and out.

use std::io::Cursor;

use actix_multipart::Multipart;
use actix_web::{
    HttpMessage, HttpRequest, HttpResponse,
    http::header::{CACHE_CONTROL, CONTENT_DISPOSITION, HeaderValue},
    web::{Bytes, Payload},
};
use futures_util::{TryStreamExt, stream};

use super::body::{self, MAX_FILE_BYTES, MAX_FILE_ROWS};
use crate::{
    error::Error,
    transfer::{Column, Export, Sheet},
};

pub(crate) const CSV: &str = "text/csv; charset=utf-8";

const MAX_PARTS: usize = 16;

pub(crate) fn is_form_with_file(request: &HttpRequest) -> bool {
    request.content_type().eq_ignore_ascii_case("multipart/form-data")
}

/// The name and content of each field of a form with a file.
pub(crate) async fn parts(request: &HttpRequest, body: Bytes) -> Result<Vec<(String, Bytes)>, Error> {
    let unreadable = |error| Error::Malformed(format!("The form cannot be read: {error}."));
    let mut form = Multipart::new(request.headers(), stream::iter(pieces(body).map(Ok)));
    let mut parts = Vec::new();
    while let Some(field) = form.try_next().await.map_err(unreadable)?.filter(|_| parts.len() < MAX_PARTS) {
        let name = field.name().unwrap_or("").to_owned();
        parts.push((name, field.try_collect::<Vec<_>>().await.map_err(unreadable)?.concat().into()));
    }
    Ok(parts)
}

/// The form parser holds only so much at a time.
fn pieces(mut body: Bytes) -> impl Iterator<Item = Bytes> {
    std::iter::from_fn(move || (!body.is_empty()).then(|| body.split_to(body.len().min(16 << 10))))
}

/// The body, or the one part of a form, as `curl -F` sends it.
pub(crate) async fn read(request: &HttpRequest, payload: Payload) -> Result<Bytes, Error> {
    let body = body::read(request, payload, MAX_FILE_BYTES).await?;
    if !is_form_with_file(request) {
        return Ok(body);
    }
    match <[_; 1]>::try_from(parts(request, body).await?) {
        Ok([(_, file)]) => Ok(file),
        Err(_) => Err(Error::invalid(
            "body",
            "a form must have the file alone. Put dry_run and domain in the query",
        )),
    }
}

pub(crate) async fn open<C: Column>(file: Bytes) -> Result<Sheet<C>, Error> {
    if file.len() > MAX_FILE_BYTES {
        return Err(Error::TooLarge { limit: MAX_FILE_BYTES });
    }
    Sheet::open(Cursor::new(file), Some(MAX_FILE_ROWS)).await
}

/// A failure half-way breaks the connection, so that no client takes a part for the whole.
pub(crate) fn stream(export: Export, name: &str) -> HttpResponse {
    let parts =
        export.map_ok(|(part, _)| Bytes::from(part)).try_filter(|part| std::future::ready(!part.is_empty()));
    saved_as(HttpResponse::Ok().content_type(CSV).streaming(parts), name)
}

/// Has a browser save the answer as a file.
pub(crate) fn saved_as(mut response: HttpResponse, name: &str) -> HttpResponse {
    let name = name.replace(|letter: char| !letter.is_ascii_alphanumeric() && letter != '.', "-");
    if let Ok(disposition) = HeaderValue::try_from(format!("attachment; filename=\"{name}\"")) {
        response.headers_mut().insert(CONTENT_DISPOSITION, disposition);
    }
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}
