//! The one guard on requests to addresses that a user chose: they reach public addresses only.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use futures_util::future::BoxFuture;
use hyper_util::client::legacy::connect::dns;
use ipnet::IpNet;
use reqwest::{
    Client,
    dns::{Addrs, Name, Resolve, Resolving},
    redirect::Policy,
};
use url::Url;

use crate::model::Host;

const TIME_LIMIT: Duration = Duration::from_secs(5);
const MAX_REDIRECTS: usize = 10;

const fn v4(a: u8, b: u8, c: u8, bits: u8) -> IpNet {
    IpNet::new_assert(IpAddr::V4(Ipv4Addr::new(a, b, c, 0)), bits)
}

const fn v6(a: u16, b: u16, bits: u8) -> IpNet {
    IpNet::new_assert(IpAddr::V6(Ipv6Addr::new(a, b, 0, 0, 0, 0, 0, 0)), bits)
}

/// All of IPv6 outside this range is special.
const GLOBAL_V6: IpNet = v6(0x2000, 0, 3);

/// Private, local, reserved and documentation ranges, and tunnels that can lead into them.
const NOT_PUBLIC: [IpNet; 18] = [
    v4(0, 0, 0, 8),
    v4(10, 0, 0, 8),
    v4(100, 64, 0, 10),
    v4(127, 0, 0, 8),
    v4(169, 254, 0, 16),
    v4(172, 16, 0, 12),
    v4(192, 0, 0, 24),
    v4(192, 0, 2, 24),
    v4(192, 88, 99, 24),
    v4(192, 168, 0, 16),
    v4(198, 18, 0, 15),
    v4(198, 51, 100, 24),
    v4(203, 0, 113, 24),
    v4(224, 0, 0, 3),
    v6(0x2001, 0, 23),
    v6(0x2001, 0xdb8, 32),
    v6(0x2002, 0, 16),
    v6(0x3fff, 0, 20),
];

/// Decides which addresses may be reached.
#[derive(Clone)]
pub struct Guard {
    also_allowed: Arc<[IpNet]>,
}

impl Guard {
    pub fn new(also_allowed: &[IpNet]) -> Self {
        Self { also_allowed: also_allowed.into() }
    }

    /// For an address that the operator chose.
    pub fn allowing_all() -> Self {
        Self::new(&[v4(0, 0, 0, 0), v6(0, 0, 0)])
    }

    pub fn allows(&self, address: IpAddr) -> bool {
        let address = address.to_canonical();
        let is_in = |ranges: &[IpNet]| ranges.iter().any(|range| range.contains(&address));
        is_in(&self.also_allowed) || (address.is_ipv4() || is_in(&[GLOBAL_V6])) && !is_in(&NOT_PUBLIC)
    }

    /// A name is checked when it is resolved. An address in the URL never reaches the resolver.
    pub fn allows_host(&self, host: &Host) -> bool {
        host.ip().is_none_or(|address| self.allows(address))
    }

    fn allows_url(&self, url: &Url) -> bool {
        Host::of(url).is_some_and(|host| self.allows_host(&host))
    }

    /// Whether the host is, or resolves at this moment to, an address that may not be reached.
    pub async fn refuses(&self, host: &Host) -> bool {
        if host.ip().is_some() {
            return !self.allows_host(host);
        }
        let found = tokio::time::timeout(TIME_LIMIT, tokio::net::lookup_host((host.as_str(), 0))).await;
        let found: Vec<_> = found.into_iter().flatten().flatten().collect();
        !found.is_empty() && !found.iter().any(|address| self.allows(address.ip()))
    }

    /// A client connects to exactly the addresses returned here, so DNS cannot change its mind between.
    fn look_up(&self, name: &str) -> BoxFuture<'static, io::Result<Addrs>> {
        let guard = self.clone();
        let name = name.to_owned();
        Box::pin(async move {
            let found = tokio::net::lookup_host((name, 0)).await?;
            Ok(Box::new(found.filter(move |address: &SocketAddr| guard.allows(address.ip()))) as Addrs)
        })
    }
}

impl Resolve for Guard {
    fn resolve(&self, name: Name) -> Resolving {
        let found = self.look_up(name.as_str());
        Box::pin(async { Ok(found.await?) })
    }
}

/// The same for the proxy's client.
impl tower_service::Service<dns::Name> for Guard {
    type Response = Addrs;
    type Error = io::Error;
    type Future = BoxFuture<'static, io::Result<Addrs>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, name: dns::Name) -> Self::Future {
        self.look_up(name.as_str())
    }
}

pub struct Outbound {
    client: Client,
    guard: Guard,
}

impl Outbound {
    pub fn new(guard: Guard) -> reqwest::Result<Self> {
        let on_redirect = guard.clone();
        let redirects = Policy::custom(move |next| {
            if !matches!(next.url().scheme(), "http" | "https") {
                next.stop()
            } else if next.previous().len() > MAX_REDIRECTS || !on_redirect.allows_url(next.url()) {
                next.error("refused")
            } else {
                next.follow()
            }
        });
        let client = Client::builder()
            .no_proxy()
            .dns_resolver(guard.clone())
            .redirect(redirects)
            .timeout(TIME_LIMIT)
            .pool_max_idle_per_host(0)
            .user_agent(concat!("WaypostBot/", env!("CARGO_PKG_VERSION")))
            .build()?;
        Ok(Self { client, guard })
    }

    /// Whether a server answers there, with any status. `HEAD` has no body to limit.
    pub async fn is_reachable(&self, url: &Url) -> bool {
        self.guard.allows_url(url) && self.client.head(url.clone()).send().await.is_ok()
    }
}
