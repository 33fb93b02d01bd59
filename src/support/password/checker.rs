//! Checks a password, and limits wrong guesses. Right ones are free, so that a room full
//! of people behind one address can all get in.

use std::{hash::Hash, net::IpAddr, time::Duration};

use parking_lot::Mutex;
use quick_cache::unsync::Cache;
use sha2::{Digest, Sha256};
use tokio::time::Instant;

use super::HashPermit;
use crate::{error::Error, support::rate_limit::ClientNetwork};

const WRONG_A_MINUTE: u32 = 10;
const MINUTE: Duration = Duration::from_secs(60);
/// More than can be hashed in a minute.
const MAX_GUESSERS: usize = 50_000;
const MAX_RIGHT_PASSWORDS: usize = 1000;

type Guesser<K> = (K, ClientNetwork);

/// `K` names what the password opens: a link or an account.
pub struct PasswordChecker<K> {
    /// When each guesser's minute began, and their wrong guesses in it.
    wrong: Mutex<Cache<Guesser<K>, (Instant, u32)>>,
    /// Digests of a stored hash with its password, so that a popular link does not fill the queue for hashing.
    right: Mutex<Cache<[u8; 32], ()>>,
}

impl<K: Eq + Hash> Default for PasswordChecker<K> {
    fn default() -> Self {
        Self {
            wrong: Mutex::new(Cache::new(MAX_GUESSERS)),
            right: Mutex::new(Cache::new(MAX_RIGHT_PASSWORDS)),
        }
    }
}

impl<K: Eq + Hash> PasswordChecker<K> {
    pub async fn check(&self, target: K, address: IpAddr, password: String, hash: &str) -> Result<(), Error> {
        let guesser = (target, address.into());
        self.check_limit(&guesser)?;
        // Held until a wrong guess is counted.
        let turn = HashPermit::wait().await?;
        // Again, since guesses sent together all passed before any was known to be wrong.
        self.check_limit(&guesser)?;
        let digest =
            Sha256::new().chain_update(hash).chain_update([0]).chain_update(&password).finalize().into();
        let is_known = self.right.lock().contains_key(&digest);
        if is_known || turn.verify(password, hash.to_owned()).await? {
            self.right.lock().insert(digest, ());
            return Ok(());
        }
        let mut guesses = self.wrong.lock();
        let (start, wrong) = this_minute(&guesses, &guesser);
        guesses.insert(guesser, (start, wrong + 1));
        Err(Error::WrongPassword)
    }

    fn check_limit(&self, guesser: &Guesser<K>) -> Result<(), Error> {
        match this_minute(&self.wrong.lock(), guesser) {
            (start, WRONG_A_MINUTE..) => Err(Error::RateLimited {
                limit: WRONG_A_MINUTE,
                wait: MINUTE.saturating_sub(start.elapsed()),
            }),
            _ => Ok(()),
        }
    }
}

fn this_minute<K: Eq + Hash>(
    guesses: &Cache<Guesser<K>, (Instant, u32)>,
    guesser: &Guesser<K>,
) -> (Instant, u32) {
    guesses.get(guesser).copied().filter(|(start, _)| start.elapsed() < MINUTE).unwrap_or((Instant::now(), 0))
}
