//! The sign-in cookie. It names no `Domain`, so browsers send it to the root host only.

use actix_web::{
    HttpRequest, HttpResponse,
    http::header::{COOKIE, HeaderValue, SET_COOKIE},
};

use crate::{
    accounts::SESSION_LIFETIME,
    error::Error,
    model::{Origin, Token},
    web::dashboard::Answer,
};

/// With this prefix a subdomain cannot plant a cookie of the same name. Browsers allow it on HTTPS only.
fn name(root: &Origin) -> &'static str {
    if root.is_https() { "__Host-waypost" } else { "waypost" }
}

pub(crate) fn read(request: &HttpRequest, root: &Origin) -> Option<Token> {
    let mut pairs =
        request.headers().get_all(COOKIE).flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
    let value =
        pairs.find_map(|pair| str::from_utf8(pair).ok()?.trim().strip_prefix(name(root))?.strip_prefix('='));
    value.map(|value| Token(value.to_owned()))
}

/// `None` takes the cookie away.
pub(crate) fn set(mut response: HttpResponse, token: Option<&Token>, root: &Origin) -> Answer {
    let (value, seconds) = token.map_or(("", 0), |token| (&token.0, SESSION_LIFETIME.as_secs()));
    let secure = if root.is_https() { "; Secure" } else { "" };
    let cookie = format!("{}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}", name(root));
    response.headers_mut().insert(SET_COOKIE, HeaderValue::try_from(cookie).map_err(Error::internal)?);
    Ok(response)
}
