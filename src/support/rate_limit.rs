//! Limits on how often someone may do something. Each server process counts for itself.

use std::{
    hash::Hash,
    net::{IpAddr, Ipv6Addr},
    num::NonZeroU32,
    sync::atomic::{AtomicU32, Ordering},
};

use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter, clock::Clock};

use crate::error::Error;

const CHECKS_BETWEEN_SWEEPS: u32 = 4096;

pub struct RateLimit<K: Clone + Eq + Hash> {
    per_minute: NonZeroU32,
    limiter: DefaultKeyedRateLimiter<K>,
    checks: AtomicU32,
}

impl<K: Clone + Eq + Hash> RateLimit<K> {
    /// The whole allowance may be spent at once, and comes back evenly over a minute.
    pub fn per_minute(per_minute: NonZeroU32) -> Self {
        Self {
            per_minute,
            limiter: RateLimiter::keyed(Quota::per_minute(per_minute)),
            checks: AtomicU32::new(1),
        }
    }

    pub fn check(&self, key: &K) -> Result<(), Error> {
        // governor keeps every key until it is told to forget the idle ones.
        if self.checks.fetch_add(1, Ordering::Relaxed).is_multiple_of(CHECKS_BETWEEN_SWEEPS) {
            self.limiter.retain_recent();
            self.limiter.shrink_to_fit();
        }
        self.limiter.check_key(key).map_err(|refusal| Error::RateLimited {
            limit: self.per_minute.get(),
            wait: refusal.wait_time_from(self.limiter.clock().now()),
        })
    }
}

/// An IPv4 address, or the /64 that one IPv6 customer picks addresses from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ClientNetwork(IpAddr);

impl From<IpAddr> for ClientNetwork {
    fn from(address: IpAddr) -> Self {
        match address.to_canonical() {
            IpAddr::V6(address) => Self(Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into()),
            address @ IpAddr::V4(_) => Self(address),
        }
    }
}
