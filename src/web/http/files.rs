//! File uploads and downloads.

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

pub const CSV: &str = "text/csv; charset=utf-8";

const MAX_FORM_PARTS: usize = 16;
const PARSER_CHUNK_BYTES: usize = 16 << 10;

pub fn is_form_with_file(request: &HttpRequest) -> bool {
    request.content_type().eq_ignore_ascii_case("multipart/form-data")
}

/// Returns the name and the content of each field of a multipart form.
pub async fn form_fields(request: &HttpRequest, body: Bytes) -> Result<Vec<(String, Bytes)>, Error> {
    let unreadable = |error| Error::Malformed(format!("The form cannot be read: {error}."));
    let mut form = Multipart::new(request.headers(), stream::iter(split_into_chunks(body).map(Ok)));
    let mut parts = Vec::new();
    while let Some(field) = form.try_next().await.map_err(unreadable)? {
        if parts.len() == MAX_FORM_PARTS {
            break;
        }
        let name = field.name().unwrap_or("").to_owned();
        let chunks: Vec<Bytes> = field.try_collect().await.map_err(unreadable)?;
        parts.push((name, chunks.concat().into()));
    }
    Ok(parts)
}

/// The multipart parser has a buffer of limited size, so it cannot be given a large body in one piece.
fn split_into_chunks(mut body: Bytes) -> impl Iterator<Item = Bytes> {
    std::iter::from_fn(move || (!body.is_empty()).then(|| body.split_to(body.len().min(PARSER_CHUNK_BYTES))))
}

/// Reads an uploaded file. It is either the whole body, or the only field of a form, as `curl -F` sends it.
pub async fn read_upload(request: &HttpRequest, payload: Payload) -> Result<Bytes, Error> {
    let body = body::read(request, payload, MAX_FILE_BYTES).await?;
    if !is_form_with_file(request) {
        return Ok(body);
    }
    match <[_; 1]>::try_from(form_fields(request, body).await?) {
        Ok([(_, file)]) => Ok(file),
        Err(_) => Err(Error::invalid(
            "body",
            "the file must be the form's only field. Put dry_run and domain in the query",
        )),
    }
}

/// Opens an uploaded file as a sheet, within the limits on its size and its rows.
pub async fn open_sheet<C: Column>(file: Bytes) -> Result<Sheet<C>, Error> {
    if file.len() > MAX_FILE_BYTES {
        return Err(Error::TooLarge { limit: MAX_FILE_BYTES });
    }
    Sheet::open(Cursor::new(file), Some(MAX_FILE_ROWS)).await
}

/// Sends an export as a download. An error half-way breaks the connection, so that no client mistakes
/// a partial file for a complete one.
pub fn download_export(export: Export, name: &str) -> HttpResponse {
    let chunks = export
        .map_ok(|(chunk, _)| Bytes::from(chunk))
        .try_filter(|chunk| std::future::ready(!chunk.is_empty()));
    as_download(HttpResponse::Ok().content_type(CSV).streaming(chunks), name)
}

/// Adds the headers that make a browser save the response as a file with this name.
pub fn as_download(mut response: HttpResponse, name: &str) -> HttpResponse {
    let name = name.replace(|character: char| !character.is_ascii_alphanumeric() && character != '.', "-");
    if let Ok(disposition) = HeaderValue::try_from(format!("attachment; filename=\"{name}\"")) {
        response.headers_mut().insert(CONTENT_DISPOSITION, disposition);
    }
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}
