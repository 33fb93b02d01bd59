//! Rate limits. Each node counts separately.

use std::{
    hash::Hash,
    net::{IpAddr, Ipv6Addr},
    num::NonZeroU32,
    sync::atomic::{AtomicU32, Ordering},
};

use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter, clock::Clock};

use crate::error::Error;

const CHECKS_BETWEEN_CLEANUPS: u32 = 4096;

pub struct RateLimit<K: Clone + Eq + Hash> {
    per_minute: NonZeroU32,
    limiter: DefaultKeyedRateLimiter<K>,
    check_count: AtomicU32,
}

impl<K: Clone + Eq + Hash> RateLimit<K> {
    /// The whole allowance may be used in one burst. It refills evenly over a minute.
    pub fn per_minute(per_minute: NonZeroU32) -> Self {
        Self {
            per_minute,
            limiter: RateLimiter::keyed(Quota::per_minute(per_minute)),
            check_count: AtomicU32::new(1),
        }
    }

    pub fn check(&self, key: &K) -> Result<(), Error> {
        // The `governor` crate keeps every key until it is told to drop the idle ones.
        if self.check_count.fetch_add(1, Ordering::Relaxed).is_multiple_of(CHECKS_BETWEEN_CLEANUPS) {
            self.limiter.retain_recent();
            self.limiter.shrink_to_fit();
        }
        self.limiter.check_key(key).map_err(|not_until| Error::RateLimited {
            limit: self.per_minute.get(),
            wait: not_until.wait_time_from(self.limiter.clock().now()),
        })
    }
}

/// What a rate limit counts as one client: an IPv4 address, or an IPv6 /64 network, because one customer can
/// use any address in it.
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
