//! The log, and what goes to Sentry.
//!
//! Sentry gets panics, our own `error!` events and script errors. It has no request middleware
//! and no breadcrumbs, so it never sees a body, a header or a visitor's address.

pub mod counters;
mod log_throttle;
mod logfmt;

use std::{io::Write, panic};

use log::{Level, LevelFilter, Metadata};
use sentry::{
    ClientInitGuard, ClientOptions,
    integrations::log::{LogFilter, SentryLogger},
    protocol::{Event, Exception, Frame, Stacktrace},
    types::Dsn,
};

pub use log_throttle::LogThrottle;

/// The log target of `ACCESS_LOG`'s lines.
pub const ACCESS: &str = "access";

/// The most that these libraries log unless `RUST_LOG` names them. They describe their routine at
/// `info` and each retry at `warn`, and actix-http logs any client's malformed request at `error`.
const LIBRARIES: [(&str, LevelFilter); 5] = [
    ("actix_http", LevelFilter::Off),
    ("actix_server", LevelFilter::Error),
    ("hickory", LevelFilter::Error),
    ("redis", LevelFilter::Error),
    ("sqlx", LevelFilter::Error),
];

/// Call once. Dropping the guard sends the events that are still queued.
pub fn init(log_filter: &str, sentry_dsn: Option<Dsn>) -> Option<ClientInitGuard> {
    init_log(log_filter);
    // Set before Sentry's hook, which calls it.
    panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(ToString::to_string);
        log::error!(target: "panic", cause = panic.payload_as_str(), at = place.as_deref(); "panicked");
    }));
    let mut options = ClientOptions::new().release(concat!("waypost@", env!("CARGO_PKG_VERSION")));
    options.dsn = Some(sentry_dsn?);
    Some(sentry::init(options))
}

fn init_log(filter: &str) {
    let mut builder = env_logger::Builder::new();
    builder.parse_filters(filter).filter_module(ACCESS, LevelFilter::Info);
    for (library, level) in LIBRARIES.into_iter().filter(|(library, _)| !filter.contains(library)) {
        builder.filter_module(library, level);
    }
    let logger = builder.format(|out, record| writeln!(out, "{}", logfmt::line(record))).build();
    log::set_max_level(logger.filter());
    // Fails only when there is a logger already, which then does the job.
    _ = log::set_boxed_logger(Box::new(SentryLogger::with_dest(logger).filter(for_sentry)));
}

/// A library's errors are left out: they are about clients' mistakes, and may quote them.
fn for_sentry(event: &Metadata) -> LogFilter {
    if event.level() == Level::Error && event.target().starts_with("waypost") {
        LogFilter::Event
    } else {
        LogFilter::Ignore
    }
}

/// An uncaught error in one of our pages' scripts.
pub struct ScriptError<'a> {
    pub message: &'a str,
    pub script: &'a str,
    pub line: u32,
    pub column: u32,
}

impl ScriptError<'_> {
    pub fn report(&self) {
        log::warn!(cause = self.message, script = self.script, line = self.line; "a page's script failed");
        let frame = Frame {
            filename: Some(self.script.to_owned()),
            lineno: Some(self.line.into()),
            colno: Some(self.column.into()),
            ..Frame::default()
        };
        let exception = Exception {
            ty: "ScriptError".to_owned(),
            value: Some(self.message.to_owned()),
            stacktrace: Some(Stacktrace { frames: vec![frame], ..Stacktrace::default() }),
            ..Exception::default()
        };
        sentry::capture_event(Event {
            platform: "javascript".into(),
            exception: vec![exception].into(),
            ..Event::default()
        });
    }
}
