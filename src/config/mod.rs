//! Settings, read once from the environment. `docs/settings.md` describes each.

mod env;
mod store;

use std::{
    net::IpAddr,
    num::{NonZeroU32, NonZeroUsize},
};

pub use env::{ConfigError, Env};
use sentry::types::Dsn;

use crate::{
    model::{Alphabet, Host, Origin, Schemes},
    store::StoreSettings,
};

const MAX_WORKERS: usize = 512;

pub struct Config {
    pub port: u16,
    pub bind: Bind,
    pub workers: Option<NonZeroUsize>,
    pub on_dyno: bool,
    pub base_url: Option<Origin>,
    pub root_aliases: Vec<Host>,
    pub trusted_proxy_hops: usize,
    pub store: StoreSettings,
    pub anonymous_links: bool,
    /// Writes a minute for one address; `None` is no limit.
    pub rate_limit_anonymous: Option<NonZeroU32>,
    pub code_alphabet: Alphabet,
    pub schemes: Schemes,
    pub log_filter: String,
    pub access_log: bool,
    pub sentry_dsn: Option<Dsn>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bind {
    EveryAddress,
    Address(IpAddr),
}

impl Config {
    pub fn read(env: &Env) -> Result<Self, ConfigError> {
        let port = env.number("PORT", 0..=u16::MAX)?;
        let unless_set = match port {
            Some(_) => Bind::EveryAddress,
            None => Bind::Address([127, 0, 0, 1].into()),
        };
        let on_dyno = env.text("DYNO")?.is_some();
        // There are no accounts to sign up for, but the Heroku manifest sets this.
        env.flag("SIGNUPS")?;
        Ok(Self {
            port: port.unwrap_or(3000),
            bind: env.parse("BIND", bind_address)?.map_or(unless_set, Bind::Address),
            workers: env.number("WORKERS", 1..=MAX_WORKERS)?.and_then(NonZeroUsize::new),
            on_dyno,
            base_url: env.parse("BASE_URL", Origin::parse)?,
            root_aliases: env.parse("ROOT_ALIASES", hosts)?.unwrap_or_default(),
            trusted_proxy_hops: env.number("TRUSTED_PROXY_HOPS", 0..=32)?.unwrap_or(on_dyno.into()),
            store: store::read(env, on_dyno)?,
            anonymous_links: env.flag("ANONYMOUS_LINKS")?.unwrap_or(true),
            rate_limit_anonymous: NonZeroU32::new(
                env.number("RATE_LIMIT_ANONYMOUS", 0..=1_000_000_000)?.unwrap_or(60),
            ),
            code_alphabet: env.parse("CODE_ALPHABET", alphabet)?.unwrap_or(Alphabet::Base58),
            schemes: env.parse("EXTRA_SCHEMES", |text| Schemes::with_extra(items(text)))?.unwrap_or_default(),
            log_filter: env.parse("RUST_LOG", log_filter)?.unwrap_or_else(|| "info".to_owned()),
            access_log: env.flag("ACCESS_LOG")?.unwrap_or(false),
            sentry_dsn: env.parse("SENTRY_DSN", sentry_dsn)?,
        })
    }
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|item| !item.is_empty())
}

fn bind_address(text: &str) -> Result<IpAddr, &'static str> {
    let address = if text == "localhost" { "127.0.0.1" } else { text.trim_matches(['[', ']']) };
    address.parse().map_err(|_| "must be an IP address with no port, such as 127.0.0.1 or ::")
}

fn hosts(list: &str) -> Result<Vec<Host>, String> {
    items(list)
        .map(|name| Host::parse(name).map_err(|error| format!("has {name:?}, which {error}")))
        .collect()
}

fn alphabet(name: &str) -> Result<Alphabet, &'static str> {
    match name.to_ascii_lowercase().as_str() {
        "base58" => Ok(Alphabet::Base58),
        "base62" => Ok(Alphabet::Base62),
        _ => Err("must be base58 or base62"),
    }
}

/// env_logger itself would print a warning and go on without the faulty part.
fn log_filter(text: &str) -> Result<String, String> {
    match env_filter::Builder::new().try_parse(text) {
        Ok(_) => Ok(text.to_owned()),
        Err(error) => Err(format!("must be a filter such as info or waypost=debug ({error})")),
    }
}

fn sentry_dsn(text: &str) -> Result<Dsn, String> {
    text.parse().map_err(|error| format!("is not a Sentry DSN ({error})"))
}
