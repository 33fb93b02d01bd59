//! Checks a link's password, and limits wrong guesses. Right ones are free, so that a room full
//! of people behind one address can all get in.

use std::{net::IpAddr, time::Duration};

use parking_lot::Mutex;
use quick_cache::unsync::Cache;
use tokio::time::Instant;

use crate::{error::Error, model::LinkId, password::Turn, rate_limit::Subscriber};

const WRONG_A_MINUTE: u32 = 10;
const MINUTE: Duration = Duration::from_secs(60);
/// More than can be hashed in a minute.
const MAX_GUESSERS: usize = 50_000;

type Guesser = (LinkId, Subscriber);

/// For each guesser, when their minute began and their wrong guesses in it.
pub(super) struct Guesses(Mutex<Cache<Guesser, (Instant, u32)>>);

impl Default for Guesses {
    fn default() -> Self {
        Self(Mutex::new(Cache::new(MAX_GUESSERS)))
    }
}

impl Guesses {
    pub async fn check(
        &self,
        link: LinkId,
        address: IpAddr,
        password: String,
        hash: &str,
    ) -> Result<(), Error> {
        let guesser = (link, address.into());
        self.check_limit(&guesser)?;
        let turn = Turn::wait().await?;
        // Again, since guesses sent together all passed before any was known to be wrong.
        self.check_limit(&guesser)?;
        if turn.verify(password, hash.to_owned()).await? {
            return Ok(());
        }
        let mut guesses = self.0.lock();
        let (start, wrong) = this_minute(&guesses, &guesser);
        guesses.insert(guesser, (start, wrong + 1));
        Err(Error::WrongPassword)
    }

    fn check_limit(&self, guesser: &Guesser) -> Result<(), Error> {
        match this_minute(&self.0.lock(), guesser) {
            (start, WRONG_A_MINUTE..) => Err(Error::RateLimited {
                limit: WRONG_A_MINUTE,
                wait: MINUTE.saturating_sub(start.elapsed()),
            }),
            _ => Ok(()),
        }
    }
}

fn this_minute(guesses: &Cache<Guesser, (Instant, u32)>, guesser: &Guesser) -> (Instant, u32) {
    guesses.get(guesser).copied().filter(|(start, _)| start.elapsed() < MINUTE).unwrap_or((Instant::now(), 0))
}
