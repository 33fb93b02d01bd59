//! Decides which headers the proxy forwards and which it sets.
//!
//! hyper and actix have different types for headers, so each header is copied.

use std::net::IpAddr;

use actix_web::{
    HttpRequest, HttpResponse,
    http::{ConnectionType, header as actix_header},
};
use hyper::header::{self, HeaderMap, HeaderName, HeaderValue};

use super::errors::log_origin_failure;
use crate::{error::Error, model::Origin, tenants::TenantHost};

/// These headers apply to one connection only, and so do those that the `Connection` header lists.
const HOP_BY_HOP: [&str; 9] = [
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

/// A site trusts these headers to come from its proxy, so a visitor must not be able to set them.
/// `proxy` is here because CGI turns it into the variable `HTTP_PROXY`.
const PROXY_ONLY: [&str; 5] = ["forwarded", "proxy", "x-original-url", "x-real-ip", "x-rewrite-url"];
const CDN_LOOP: &str = "cdn-loop";

fn is_hop_by_hop(name: &str, connection: &[&[u8]]) -> bool {
    let mut options = connection.iter().flat_map(|line| line.split(|byte| *byte == b','));
    // `Content-Length` marks the end of the body, so it is forwarded even if `Connection` lists it.
    HOP_BY_HOP.contains(&name)
        || name != "content-length"
            && options.any(|option| option.trim_ascii().eq_ignore_ascii_case(name.as_bytes()))
}

fn is_proxy_only(name: &str) -> bool {
    // PHP and CGI read `X_Real_IP` as `X-Real-IP`.
    if name.contains('_') {
        return is_proxy_only(&name.replace('_', "-"));
    }
    name.starts_with("x-forwarded-") || PROXY_ONLY.contains(&name)
}

/// WebSocket is the only upgrade for which actix lets a handler read the rest of the connection.
pub(super) fn wants_websocket(request: &HttpRequest) -> bool {
    let upgrade = request.headers().get(actix_header::UPGRADE);
    request.head().upgrade()
        && upgrade.is_some_and(|value| value.as_bytes().eq_ignore_ascii_case(b"websocket"))
}

/// Builds the headers of the request to the origin. `original_path` is the path and query before any rewrite.
pub(super) fn for_origin(
    request: &HttpRequest,
    host: &TenantHost,
    public_address: &Origin,
    original_path: &str,
    visitor_address: IpAddr,
) -> Result<HeaderMap, Error> {
    let visitor_headers = request.headers();
    let authority = public_address.authority();
    // An origin that points back to this server would make the request loop for ever.
    let loop_marker = format!("waypost-{:x}", host.claim.domain.0 & 0xffff_ffff);
    if visitor_headers
        .get_all(CDN_LOOP)
        .any(|line| line.to_str().is_ok_and(|line| line.contains(&loop_marker)))
    {
        log_origin_failure(host, "the origin points back to this server");
        return Err(Error::OriginDown);
    }
    let connection: Vec<_> =
        visitor_headers.get_all(actix_header::CONNECTION).map(actix_header::HeaderValue::as_bytes).collect();
    let mut headers = HeaderMap::with_capacity(visitor_headers.len() + 6);
    let mut add = |name: HeaderName, value: &[u8]| {
        let value = HeaderValue::from_bytes(value).map_err(Error::internal)?;
        headers.try_append(name, value).map(drop).map_err(Error::internal)
    };
    for (name, value) in visitor_headers {
        let name = name.as_str();
        // actix has already answered `Expect`.
        if !matches!(name, "host" | "expect") && !is_hop_by_hop(name, &connection) && !is_proxy_only(name) {
            add(name.parse().map_err(Error::internal)?, value.as_bytes())?;
        }
    }
    if host.settings.preserve_host {
        add(header::HOST, authority.as_bytes())?;
    }
    if wants_websocket(request) {
        add(header::CONNECTION, b"upgrade")?;
        add(header::UPGRADE, b"websocket")?;
    } else if visitor_headers.contains_key(actix_header::TRANSFER_ENCODING) {
        add(header::TRANSFER_ENCODING, b"chunked")?;
    }
    add(const { HeaderName::from_static("x-forwarded-for") }, visitor_address.to_string().as_bytes())?;
    add(const { HeaderName::from_static("x-forwarded-host") }, authority.as_bytes())?;
    add(
        const { HeaderName::from_static("x-forwarded-proto") },
        if public_address.is_https() { b"https" } else { b"http" },
    )?;
    add(const { HeaderName::from_static("x-original-url") }, original_path.as_bytes())?;
    add(const { HeaderName::from_static(CDN_LOOP) }, loop_marker.as_bytes())?;
    Ok(headers)
}

/// Copies the headers of the origin's response to the visitor's response.
pub(super) fn copy_to_visitor(
    origin_headers: &HeaderMap,
    response: &mut HttpResponse,
    origin: &Origin,
    public_address: &Origin,
) {
    let connection: Vec<_> =
        origin_headers.get_all(header::CONNECTION).iter().map(HeaderValue::as_bytes).collect();
    for (name, value) in origin_headers.iter().filter(|(name, _)| !is_hop_by_hop(name.as_str(), &connection))
    {
        let rewritten =
            if name == header::LOCATION { public_location(value, origin, public_address) } else { None };
        let value = actix_header::HeaderValue::from_bytes(rewritten.as_deref().unwrap_or(value.as_bytes()));
        if let (Ok(name), Ok(value)) = (name.as_str().parse(), value) {
            response.headers_mut().append(name, value);
        }
    }
}

/// Marks the end of the body by closing the connection. It is for a body of unknown length that cannot be chunked.
pub(super) fn end_body_by_closing(response: &mut HttpResponse) {
    response.head_mut().set_connection_type(ConnectionType::Close);
    response.head_mut().no_chunking(true);
    response.headers_mut().remove(actix_header::CONTENT_LENGTH);
}

pub(super) fn accept_websocket(response: &mut HttpResponse) {
    response.head_mut().set_connection_type(ConnectionType::Upgrade);
    response.head_mut().no_chunking(true);
    response.headers_mut().insert(actix_header::UPGRADE, actix_header::HeaderValue::from_static("websocket"));
}

/// Rewrites a `Location` on the origin's own host to the public address. Returns `None` for any other host.
///
/// The scheme is ignored, because an origin that reads `X-Forwarded-Proto` may use either one.
fn public_location(location: &HeaderValue, origin: &Origin, public_address: &Origin) -> Option<Vec<u8>> {
    let text = str::from_utf8(location.as_bytes()).ok()?;
    let (scheme, rest) = text.split_once("//")?;
    let (authority, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
    let scheme = if scheme.is_empty() { "http:" } else { scheme };
    let destination = Origin::parse(&format!("{scheme}//{authority}")).ok()?;
    let is_origin = destination.host() == origin.host()
        && (destination.port() == origin.port() || destination.authority() == origin.authority());
    is_origin.then(|| format!("{public_address}{path}").into_bytes())
}
