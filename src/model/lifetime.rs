use jiff::{SignedDuration, Timestamp};

const MAX_SECONDS: u32 = 100 * 365 * 24 * 60 * 60;

/// How long a new link lasts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lifetime(SignedDuration);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("The expiry must be a whole number of seconds, from 1 to {MAX_SECONDS} (100 years).")]
pub struct LifetimeError;

impl Lifetime {
    pub fn parse(seconds: &str) -> Result<Self, LifetimeError> {
        // Some clients write every number with a decimal point, as in `60.0`.
        let seconds = seconds.trim();
        match seconds.strip_suffix(".0").unwrap_or(seconds).parse::<u32>() {
            Ok(seconds @ 1..=MAX_SECONDS) => Ok(Self(SignedDuration::from_secs(seconds.into()))),
            _ => Err(LifetimeError),
        }
    }

    pub fn end(self, start: Timestamp) -> Timestamp {
        start.checked_add(self.0).unwrap_or(Timestamp::MAX)
    }
}
