use askama::Template;
use jiff::Timestamp;

/// The line under a link that gives its number of clicks and its expiry.
#[derive(Template)]
#[template(path = "parts/facts.html")]
pub struct LinkFacts {
    pub clicks: Option<u64>,
    pub expires_at: Option<Timestamp>,
}
