//! Which headers pass the proxy, and which it sets. hyper and actix have different types for them.

use std::net::IpAddr;

use actix_web::{
    HttpRequest, HttpResponse,
    http::{ConnectionType, header as ours},
};
use hyper::header::{self, HeaderMap, HeaderName, HeaderValue};

use crate::{error::Error, model::Origin, tenants::TenantHost};

/// These are about one connection, as are those that `Connection` names.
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

/// A site believes these of its proxy, so a visitor's own must not reach it. `proxy` becomes a CGI's `HTTP_PROXY`.
const CLAIMS: [&str; 5] = ["forwarded", "proxy", "x-original-url", "x-real-ip", "x-rewrite-url"];
const LOOP: &str = "cdn-loop";

fn is_hop_by_hop(name: &str, connection: &[&[u8]]) -> bool {
    let mut options = connection.iter().flat_map(|line| line.split(|byte| *byte == b','));
    // The length frames the body, whatever `Connection` says.
    HOP_BY_HOP.contains(&name)
        || name != "content-length"
            && options.any(|option| option.trim_ascii().eq_ignore_ascii_case(name.as_bytes()))
}

/// To PHP and CGI, `X_Real_IP` is `X-Real-IP`.
fn is_claim(name: &str) -> bool {
    match name.contains('_') {
        true => is_claim(&name.replace('_', "-")),
        false => name.starts_with("x-forwarded-") || CLAIMS.contains(&name),
    }
}

/// The one upgrade for which actix hands over the rest of the connection.
pub(super) fn wants_websocket(request: &HttpRequest) -> bool {
    let upgrade = request.headers().get(ours::UPGRADE);
    request.head().upgrade()
        && upgrade.is_some_and(|value| value.as_bytes().eq_ignore_ascii_case(b"websocket"))
}

pub(super) fn for_origin(
    request: &HttpRequest,
    host: &TenantHost,
    public: &Origin,
    received: &str,
    visitor: IpAddr,
) -> Result<HeaderMap, Error> {
    let sent = request.headers();
    let authority = public.authority();
    // An origin that leads back here would pass the request round for ever.
    let mark = format!("waypost-{:x}", host.claim.domain.0 & 0xffff_ffff);
    if sent.get_all(LOOP).any(|line| line.to_str().is_ok_and(|line| line.contains(&mark))) {
        return Err(super::failed(host, Error::OriginDown, "it leads back to this server"));
    }
    let connection: Vec<_> = sent.get_all(ours::CONNECTION).map(ours::HeaderValue::as_bytes).collect();
    let mut headers = HeaderMap::with_capacity(sent.len() + 6);
    let mut add = |name: HeaderName, value: &[u8]| {
        let value = HeaderValue::from_bytes(value).map_err(Error::internal)?;
        headers.try_append(name, value).map(drop).map_err(Error::internal)
    };
    for (name, value) in sent {
        let name = name.as_str();
        // actix has answered `Expect` itself.
        if !matches!(name, "host" | "expect") && !is_hop_by_hop(name, &connection) && !is_claim(name) {
            add(name.parse().map_err(Error::internal)?, value.as_bytes())?;
        }
    }
    if host.settings.preserve_host {
        add(header::HOST, authority.as_bytes())?;
    }
    if wants_websocket(request) {
        add(header::CONNECTION, b"upgrade")?;
        add(header::UPGRADE, b"websocket")?;
    } else if sent.contains_key(ours::TRANSFER_ENCODING) {
        add(header::TRANSFER_ENCODING, b"chunked")?;
    }
    add(const { HeaderName::from_static("x-forwarded-for") }, visitor.to_string().as_bytes())?;
    add(const { HeaderName::from_static("x-forwarded-host") }, authority.as_bytes())?;
    add(
        const { HeaderName::from_static("x-forwarded-proto") },
        if public.is_https() { b"https" } else { b"http" },
    )?;
    add(const { HeaderName::from_static("x-original-url") }, received.as_bytes())?;
    add(const { HeaderName::from_static(LOOP) }, mark.as_bytes())?;
    Ok(headers)
}

pub(super) fn for_visitor(
    answered: &HeaderMap,
    response: &mut HttpResponse,
    origin: &Origin,
    public: &Origin,
) {
    let connection: Vec<_> = answered.get_all(header::CONNECTION).iter().map(HeaderValue::as_bytes).collect();
    for (name, value) in answered.iter().filter(|(name, _)| !is_hop_by_hop(name.as_str(), &connection)) {
        let moved = Some(value)
            .filter(|_| name == header::LOCATION)
            .and_then(|value| made_public(value, origin, public));
        let value = ours::HeaderValue::from_bytes(moved.as_deref().unwrap_or(value.as_bytes()));
        if let (Ok(name), Ok(value)) = (name.as_str().parse(), value) {
            response.headers_mut().append(name, value);
        }
    }
}

/// For a body of unknown length that cannot be sent in chunks.
pub(super) fn end_by_closing(response: &mut HttpResponse) {
    response.head_mut().set_connection_type(ConnectionType::Close);
    response.head_mut().no_chunking(true);
    response.headers_mut().remove(ours::CONTENT_LENGTH);
}

pub(super) fn accept_websocket(response: &mut HttpResponse) {
    response.head_mut().set_connection_type(ConnectionType::Upgrade);
    response.head_mut().no_chunking(true);
    response.headers_mut().insert(ours::UPGRADE, ours::HeaderValue::from_static("websocket"));
}

/// `None` unless the address is on the origin's own host. Behind `X-Forwarded-Proto` its scheme may be either.
fn made_public(location: &HeaderValue, origin: &Origin, public: &Origin) -> Option<Vec<u8>> {
    let text = str::from_utf8(location.as_bytes()).ok()?;
    let (scheme, rest) = text.split_once("//")?;
    let (authority, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
    let named =
        Origin::parse(&format!("{}//{authority}", if scheme.is_empty() { "http:" } else { scheme })).ok()?;
    let is_origin = named.host() == origin.host()
        && (named.port() == origin.port() || named.authority() == origin.authority());
    is_origin.then(|| format!("{public}{path}").into_bytes())
}
