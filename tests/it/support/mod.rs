//! Real servers on loopback, each in its own folder and stopped when its test ends.

pub mod backend;
pub mod browser;
pub mod child;
pub mod fake_store;
pub mod mariadb;
pub mod mock_dns;
pub mod mock_http;
pub mod mock_smtp;
pub mod person;
pub mod postgres;
pub mod qr;
pub mod redis;
pub mod samples;
pub mod server;
pub mod tenant;

use std::{
    fmt::Debug,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use waypost::{
    model::{Code, DomainId, Link, LinkKey},
    store::{LinkWrite, Store},
    support::clock::Clock,
};

/// Turns each named `async fn(Backend)` into a test on every kind of store.
macro_rules! on_every_store {
    ($($test:ident),+ $(,)?) => {
        on_every_store!(@kind sqlite: $($test)+);
        on_every_store!(@kind postgres: $($test)+);
        on_every_store!(@kind redis: $($test)+);
        on_every_store!(@kind cluster: $($test)+);
    };
    (@kind $kind:ident: $($test:ident)+) => {
        mod $kind {
            $(
                #[tokio::test]
                async fn $test() {
                    super::$test($crate::support::backend::Backend::$kind()).await;
                }
            )+
        }
    };
}

/// Only reached by a test that is about to fail, so it can be generous.
pub const PATIENCE: Duration = Duration::from_secs(40);
const POLL: Duration = Duration::from_millis(25);

/// Waits for something that another process does in its own time.
pub async fn eventually<T: PartialEq<E> + Debug, E: Debug>(mut read: impl AsyncFnMut() -> T, expected: E) {
    let start = Instant::now();
    loop {
        let seen = read().await;
        if seen == expected {
            return;
        }
        assert!(start.elapsed() < PATIENCE, "expected {expected:?}, last saw {seen:?}");
        tokio::time::sleep(POLL).await;
    }
}

/// Visitors are counted anew on each UTC day, so visits that count as one must not straddle midnight.
pub async fn clear_of_midnight() {
    const DAY: u64 = 24 * 60 * 60;
    while DAY - now().as_second().cast_unsigned() % DAY < PATIENCE.as_secs() {
        tokio::time::sleep(POLL).await;
    }
}

pub fn now() -> Timestamp {
    Clock::system().now()
}

pub fn key(code: &str) -> LinkKey {
    LinkKey { domain: DomainId::ROOT, code: Code::parse(code).unwrap() }
}

pub fn link(code: &str, url: &str) -> Link {
    Link::new(key(code), None, url.to_owned(), now())
}

pub async fn claim(store: &dyn Store, link: &Link) -> bool {
    store.put_link(LinkWrite { link: link.clone(), replacing: None }).await.unwrap()
}

pub async fn remove(store: &dyn Store, link: &Link) {
    store.remove_links(&[link.into()]).await.unwrap();
}

pub fn between<'a>(text: &'a str, start: &str, end: &str) -> &'a str {
    text.split_once(start).unwrap().1.split_once(end).unwrap().0
}
