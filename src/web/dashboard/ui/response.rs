//! What a handler returns.

use actix_web::{
    HttpResponse,
    http::header::{CACHE_CONTROL, LOCATION},
};

use super::flash::Flash;
use crate::error::Error;

/// The route table turns an error into an error page, or into a redirect to the sign-in page.
pub type PageResult = Result<HttpResponse, Error>;

pub fn redirect(location: &str) -> HttpResponse {
    HttpResponse::SeeOther()
        .insert_header((LOCATION, location))
        .insert_header((CACHE_CONTROL, "no-store"))
        .finish()
}

/// Redirects to a page that will display the message.
pub fn redirect_with(location: &str, flash: Flash) -> HttpResponse {
    redirect(&flash.add_to(location))
}
