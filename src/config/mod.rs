//! Settings, read once from the environment. `docs/settings.md` describes each.

mod env;
mod mail;
mod store;

use std::{
    net::{IpAddr, SocketAddr},
    num::{NonZeroU32, NonZeroUsize},
    path::PathBuf,
};

use actix_web::http::header::HeaderName;
pub use env::{ConfigError, Env};
use ipnet::IpNet;
use jiff::SignedDuration;
use sentry::types::Dsn;

use crate::{
    model::{Alphabet, Email, Host, Origin, Schemes},
    store::StoreSettings,
    support::mail::Mailer,
};

const MAX_WORKERS: usize = 512;

pub struct Config {
    pub port: u16,
    pub bind: Bind,
    pub workers: Option<NonZeroUsize>,
    pub on_dyno: bool,
    pub base_url: Option<Origin>,
    pub root_aliases: Vec<Host>,
    pub domain_target: Option<Host>,
    pub dns_server: Option<SocketAddr>,
    pub trusted_proxy_hops: usize,
    pub country_header: Option<HeaderName>,
    pub geoip_db: Option<PathBuf>,
    pub catalog: Option<PathBuf>,
    pub store: StoreSettings,
    pub anonymous_links: bool,
    pub signups: bool,
    pub owner_email: Option<Email>,
    pub mailer: Option<Mailer>,
    /// Writes a minute for one address; `None` is no limit.
    pub rate_limit_anonymous: Option<NonZeroU32>,
    /// The same for one API key.
    pub rate_limit_key: Option<NonZeroU32>,
    pub check_destinations: bool,
    pub outbound_allow: Vec<IpNet>,
    pub code_alphabet: Alphabet,
    pub schemes: Schemes,
    pub delete_expired_after: Option<SignedDuration>,
    pub metrics_token: Option<String>,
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
        let rate_limit =
            |name, usual| Ok(NonZeroU32::new(env.number(name, 0..=1_000_000_000)?.unwrap_or(usual)));
        let base_url = env.parse("BASE_URL", Origin::parse)?;
        Ok(Self {
            port: port.unwrap_or(3000),
            bind: env.parse("BIND", bind_address)?.map_or(unless_set, Bind::Address),
            workers: env.number("WORKERS", 1..=MAX_WORKERS)?.and_then(NonZeroUsize::new),
            on_dyno,
            mailer: mail::read(env, base_url.as_ref())?,
            base_url,
            signups: env.flag("SIGNUPS")?.unwrap_or(true),
            owner_email: env.parse("OWNER_EMAIL", Email::parse)?,
            root_aliases: env.parse("ROOT_ALIASES", hosts)?.unwrap_or_default(),
            domain_target: env.parse("DOMAIN_TARGET", Host::parse)?,
            dns_server: env.parse("DNS_SERVER", dns_server)?,
            country_header: env.parse("COUNTRY_HEADER", header_name)?,
            catalog: env.text("CATALOG")?.map(PathBuf::from),
            geoip_db: env.text("GEOIP_DB")?.map(PathBuf::from),
            trusted_proxy_hops: env.number("TRUSTED_PROXY_HOPS", 0..=32)?.unwrap_or(on_dyno.into()),
            store: store::read(env, on_dyno)?,
            anonymous_links: env.flag("ANONYMOUS_LINKS")?.unwrap_or(true),
            rate_limit_anonymous: rate_limit("RATE_LIMIT_ANONYMOUS", 60)?,
            rate_limit_key: rate_limit("RATE_LIMIT_KEY", 6000)?,
            check_destinations: env.flag("CHECK_DESTINATIONS")?.unwrap_or(false),
            outbound_allow: env.parse("OUTBOUND_ALLOW", address_ranges)?.unwrap_or_default(),
            code_alphabet: env.parse("CODE_ALPHABET", alphabet)?.unwrap_or(Alphabet::Base58),
            schemes: env.parse("EXTRA_SCHEMES", |text| Schemes::with_extra(items(text)))?.unwrap_or_default(),
            delete_expired_after: env.parse("DELETE_EXPIRED_AFTER", days)?,
            metrics_token: env.text("METRICS_TOKEN")?.map(str::to_owned),
            log_filter: env.parse("RUST_LOG", log_filter)?.unwrap_or_else(|| "info".to_owned()),
            access_log: env.flag("ACCESS_LOG")?.unwrap_or(false),
            sentry_dsn: env.parse("SENTRY_DSN", sentry_dsn)?,
        })
    }

    /// The root's address where no request tells it.
    pub fn root(&self, port: u16) -> Origin {
        self.base_url.clone().unwrap_or_else(|| Origin::new(false, Host::localhost(), Some(port)))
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

fn dns_server(text: &str) -> Result<SocketAddr, &'static str> {
    let with_usual_port = |_| text.parse().map(|ip| SocketAddr::new(ip, 53));
    text.parse().or_else(with_usual_port).map_err(|_| "must be an IP address, with or without a port")
}

fn header_name(text: &str) -> Result<HeaderName, &'static str> {
    text.parse().map_err(|_| "must be the name of a header, such as CF-IPCountry")
}

fn address_ranges(list: &str) -> Result<Vec<IpNet>, String> {
    let range = |text: &str| text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
    items(list)
        .map(|text| range(text).map_err(|_| format!("has {text:?}, which is not a range such as 10.0.0.0/8")))
        .collect()
}

fn days(text: &str) -> Result<SignedDuration, &'static str> {
    let days = text.parse().ok().filter(|days| (0.0..=36_500.0).contains(days));
    days.map(|days: f64| SignedDuration::from_secs_f64(days * 86_400.0))
        .ok_or("must be a number of days, such as 30")
}

fn alphabet(name: &str) -> Result<Alphabet, &'static str> {
    match name.to_ascii_lowercase().as_str() {
        "base58" => Ok(Alphabet::Base58),
        "base62" => Ok(Alphabet::Base62),
        _ => Err("must be base58 or base62"),
    }
}

/// env_logger would go on without a faulty part, and take a misspelt level for a module's name.
fn log_filter(text: &str) -> Result<String, &'static str> {
    let is_meant = |part: &str| {
        part.contains('=') || part.starts_with("waypost") || part.parse::<log::LevelFilter>().is_ok()
    };
    if items(text).all(is_meant) && env_filter::Builder::new().try_parse(text).is_ok() {
        Ok(text.to_owned())
    } else {
        Err("must be error, warn, info, debug or trace, or a filter such as info,waypost=debug")
    }
}

fn sentry_dsn(text: &str) -> Result<Dsn, String> {
    text.parse().map_err(|error| format!("is not a Sentry DSN ({error})"))
}
