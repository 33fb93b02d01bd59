//! The sign-in cookie. It has no `Domain` attribute, so browsers send it to the root domain only.

use actix_web::{
    HttpRequest, HttpResponse,
    cookie::{Cookie, SameSite, time::Duration},
    http::header::COOKIE,
};

use crate::{
    accounts::SESSION_LIFETIME,
    error::Error,
    model::{Origin, Token},
};

/// The `__Host-` prefix keeps a subdomain from setting a cookie of the same name. Browsers allow the
/// prefix on HTTPS only.
fn name(root: &Origin) -> &'static str {
    if root.is_https() { "__Host-waypost" } else { "waypost" }
}

/// The session token that the request carries.
///
/// `HttpRequest::cookie` would be wrong here in two ways. It finds nothing when any other cookie is
/// malformed. It also percent-decodes names, so a subdomain could pass `%5F_Host-waypost` off as ours.
pub(super) fn read(request: &HttpRequest, root: &Origin) -> Option<Token> {
    request
        .headers()
        .get_all(COOKIE)
        .flat_map(|header| header.as_bytes().split(|byte| *byte == b';'))
        // The parser trims Unicode spaces, but a browser lets a subdomain set a name that starts with one.
        .filter(|pair| pair.trim_ascii_start().starts_with(name(root).as_bytes()))
        .filter_map(|pair| Cookie::parse(str::from_utf8(pair).ok()?).ok())
        .find(|cookie| cookie.name() == name(root))
        .map(|cookie| Token(cookie.value().to_owned()))
}

pub fn set(response: HttpResponse, token: &Token, root: &Origin) -> Result<HttpResponse, Error> {
    add(response, &token.0, Duration::seconds(SESSION_LIFETIME.as_secs()), root)
}

pub fn remove(response: HttpResponse, root: &Origin) -> Result<HttpResponse, Error> {
    add(response, "", Duration::ZERO, root)
}

fn add(
    mut response: HttpResponse,
    value: &str,
    lifetime: Duration,
    root: &Origin,
) -> Result<HttpResponse, Error> {
    let cookie = Cookie::build(name(root), value)
        .path("/")
        .max_age(lifetime)
        .http_only(true)
        .same_site(SameSite::Lax)
        .secure(root.is_https())
        .finish();
    response.add_cookie(&cookie).map_err(Error::internal)?;
    Ok(response)
}

#[cfg(test)]
mod tests {
    use actix_web::{http::header::HeaderValue, test::TestRequest};

    use super::*;

    fn token_in(header: &[u8]) -> Option<String> {
        let header = (COOKIE, HeaderValue::from_bytes(header).unwrap());
        let request = TestRequest::default().insert_header(header).to_http_request();
        read(&request, &Origin::parse("https://sho.example").unwrap()).map(|token| token.0)
    }

    #[test]
    fn a_malformed_cookie_does_not_hide_the_sign_in_cookie() {
        assert_eq!(token_in(b"flag; =1; bytes=\xff; escape=%ff; __Host-waypost=abc").as_deref(), Some("abc"));
    }

    #[test]
    fn a_name_that_a_subdomain_can_set_is_not_the_sign_in_cookie() {
        for name in [
            "waypost",
            "%5F_Host-waypost",
            "__Host%2Dwaypost",
            "__host-waypost",
            "=__Host-waypost",
            "\u{2000}__Host-waypost",
        ] {
            assert_eq!(token_in(format!("{name}=forged").as_bytes()), None, "{name}");
        }
    }
}
