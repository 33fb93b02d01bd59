//! What a request says about its sender. actix's `ConnectionInfo` is not used: it believes
//! forwarding headers from anyone.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use actix_web::{
    HttpRequest,
    dev::RequestHead,
    http::header::{AUTHORIZATION, HOST, X_FORWARDED_FOR, X_FORWARDED_PROTO},
};

use crate::{model::Origin, web::State};

/// The `Host` header as it was sent; empty if there is no readable one.
pub(crate) fn host(head: &RequestHead) -> &str {
    head.headers.get(HOST).and_then(|value| str::from_utf8(value.as_bytes()).ok()).unwrap_or("")
}

/// The path without its leading slash, still percent-encoded.
pub(crate) fn path(head: &RequestHead) -> &str {
    head.uri.path().strip_prefix('/').unwrap_or("")
}

/// The address that this request's short URLs are built on.
pub(crate) fn root(request: &HttpRequest, state: &State) -> Origin {
    let scheme =
        request.headers().get(X_FORWARDED_PROTO).and_then(|value| value.to_str().ok()?.split(',').next());
    let https = state.trusted_proxy_hops > 0
        && scheme.is_some_and(|scheme| scheme.trim().eq_ignore_ascii_case("https"));
    let host = host(request.head());
    state.directory.sites().root(host, state.directory.site(host), https)
}

pub(crate) fn bearer(request: &HttpRequest) -> Option<&str> {
    let (scheme, token) = request.headers().get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

pub(crate) fn address(request: &HttpRequest, state: &State) -> IpAddr {
    let peer = request.peer_addr().map_or(Ipv4Addr::UNSPECIFIED.into(), |peer| peer.ip());
    forwarded_address(request, state.trusted_proxy_hops).unwrap_or(peer).to_canonical()
}

/// Each proxy appends its peer, so only the entries on the right can be believed.
fn forwarded_address(request: &HttpRequest, hops: usize) -> Option<IpAddr> {
    let from_right = hops.checked_sub(1)?;
    let lines: Vec<_> = request.headers().get_all(X_FORWARDED_FOR).collect();
    let entry =
        lines.iter().flat_map(|line| line.as_bytes().split(|byte| *byte == b',')).nth_back(from_right)?;
    let entry = str::from_utf8(entry).ok()?.trim();
    // Some proxies add the port.
    entry.parse().ok().or_else(|| Some(entry.parse::<SocketAddr>().ok()?.ip()))
}
