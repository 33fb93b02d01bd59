//! Checks passwords, and limits the rate of wrong guesses. Correct passwords are not limited, so that many
//! people behind one IP address can all get in.

use std::{hash::Hash, net::IpAddr, time::Duration};

use parking_lot::Mutex;
use quick_cache::unsync::Cache;
use sha2::{Digest, Sha256};
use tokio::time::Instant;

use super::HashPermit;
use crate::{error::Error, support::rate_limit::ClientNetwork};

const MAX_WRONG_GUESSES_PER_MINUTE: u32 = 10;
const MINUTE: Duration = Duration::from_secs(60);
/// This is more than the number of passwords that can be hashed in a minute, so no count is evicted early.
const MAX_GUESSERS: usize = 50_000;
const MAX_VERIFIED_PASSWORDS: usize = 1000;

/// The link or account whose password is being guessed, and the client that is guessing.
type Guesser<K> = (K, ClientNetwork);

/// One guesser's wrong guesses in the minute that began at `start`.
#[derive(Clone, Copy)]
struct Window {
    start: Instant,
    wrong_guesses: u32,
}

/// `K` identifies what the password protects: a link or an account.
pub struct PasswordChecker<K> {
    windows: Mutex<Cache<Guesser<K>, Window>>,
    /// A digest of each recently verified pair of hash and password. With these, the visitors of a popular
    /// link do not each need a slow hash.
    verified: Mutex<Cache<[u8; 32], ()>>,
}

impl<K: Eq + Hash> Default for PasswordChecker<K> {
    fn default() -> Self {
        Self {
            windows: Mutex::new(Cache::new(MAX_GUESSERS)),
            verified: Mutex::new(Cache::new(MAX_VERIFIED_PASSWORDS)),
        }
    }
}

impl<K: Eq + Hash> PasswordChecker<K> {
    pub async fn check(&self, target: K, address: IpAddr, password: String, hash: &str) -> Result<(), Error> {
        let guesser = (target, address.into());
        self.check_limit(&guesser)?;
        // The permit is kept until a wrong guess has been counted.
        let permit = HashPermit::wait().await?;
        // Concurrent guesses all passed the first check before any of them was known to be wrong.
        self.check_limit(&guesser)?;
        let digest =
            Sha256::new().chain_update(hash).chain_update([0]).chain_update(&password).finalize().into();
        let is_verified = self.verified.lock().contains_key(&digest);
        if is_verified || permit.verify(password, hash.to_owned()).await? {
            self.verified.lock().insert(digest, ());
            return Ok(());
        }
        let mut windows = self.windows.lock();
        let mut window = current_window(&windows, &guesser);
        window.wrong_guesses += 1;
        windows.insert(guesser, window);
        Err(Error::WrongPassword)
    }

    fn check_limit(&self, guesser: &Guesser<K>) -> Result<(), Error> {
        let window = current_window(&self.windows.lock(), guesser);
        if window.wrong_guesses >= MAX_WRONG_GUESSES_PER_MINUTE {
            let wait = MINUTE.saturating_sub(window.start.elapsed());
            return Err(Error::RateLimited { limit: MAX_WRONG_GUESSES_PER_MINUTE, wait });
        }
        Ok(())
    }
}

fn current_window<K: Eq + Hash>(windows: &Cache<Guesser<K>, Window>, guesser: &Guesser<K>) -> Window {
    match windows.get(guesser) {
        Some(window) if window.start.elapsed() < MINUTE => *window,
        _ => Window { start: Instant::now(), wrong_guesses: 0 },
    }
}
