//! Reads the host, the path, the token and the client's IP address from a request.
//!
//! actix's `ConnectionInfo` is not used, because it trusts forwarding headers from any client.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use actix_web::{
    HttpRequest,
    dev::RequestHead,
    http::header::{AUTHORIZATION, HOST, X_FORWARDED_FOR, X_FORWARDED_PROTO},
};

use crate::{model::Origin, web::State};

/// Returns the `Host` header as it was sent, or an empty string if it is missing or is not UTF-8.
pub fn host(head: &RequestHead) -> &str {
    head.headers.get(HOST).and_then(|value| str::from_utf8(value.as_bytes()).ok()).unwrap_or("")
}

/// Returns the path without its leading slash, still percent-encoded.
pub fn path(head: &RequestHead) -> &str {
    head.uri.path().strip_prefix('/').unwrap_or("")
}

/// Returns the root domain's address, on which this request's short URLs are built.
pub fn root_origin(request: &HttpRequest, state: &State) -> Origin {
    let scheme =
        request.headers().get(X_FORWARDED_PROTO).and_then(|value| value.to_str().ok()?.split(',').next());
    let is_https = state.trusted_proxy_hops > 0
        && scheme.is_some_and(|scheme| scheme.trim().eq_ignore_ascii_case("https"));
    let host = host(request.head());
    state.directory.sites().root(host, state.directory.site(host), is_https)
}

pub fn bearer_token(request: &HttpRequest) -> Option<&str> {
    let (scheme, token) = request.headers().get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

/// Returns the client's IP address. Behind trusted proxies it comes from `X-Forwarded-For`.
pub fn ip_address(request: &HttpRequest, state: &State) -> IpAddr {
    let peer = request.peer_addr().map_or(Ipv4Addr::UNSPECIFIED.into(), |peer| peer.ip());
    forwarded_address(request, state.trusted_proxy_hops).unwrap_or(peer).to_canonical()
}

/// Each proxy appends its peer's address to the header, so only the last `trusted_hops` addresses can be
/// trusted. The client may have forged the earlier ones.
fn forwarded_address(request: &HttpRequest, trusted_hops: usize) -> Option<IpAddr> {
    let index_from_end = trusted_hops.checked_sub(1)?;
    let lines: Vec<_> = request.headers().get_all(X_FORWARDED_FOR).collect();
    let mut addresses = lines.iter().flat_map(|line| line.as_bytes().split(|byte| *byte == b','));
    let address = str::from_utf8(addresses.nth_back(index_from_end)?).ok()?.trim();
    // Some proxies add the port.
    address.parse().ok().or_else(|| Some(address.parse::<SocketAddr>().ok()?.ip()))
}
