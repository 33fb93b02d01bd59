//! Password hashes. One takes 19 MiB and tens of milliseconds, so only a few run at once, off the workers.

mod guesses;

use argon2::{
    Argon2,
    password_hash::{PasswordHasher, PasswordVerifier, phc::PasswordHash},
};
pub use guesses::Guesses;
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    task::spawn_blocking,
};
use unicode_normalization::UnicodeNormalization;

use crate::error::Error;

static TURNS: Semaphore = Semaphore::const_new(2);

/// The right to do one hash.
pub struct Turn(SemaphorePermit<'static>);

impl Turn {
    pub async fn wait() -> Result<Self, Error> {
        TURNS.acquire().await.map(Self).map_err(Error::internal)
    }

    pub async fn hash(self, password: String) -> Result<String, Error> {
        self.run(move || {
            Ok(Argon2::default().hash_password(&bytes(&password)).map_err(Error::internal)?.to_string())
        })
        .await
    }

    pub async fn verify(self, password: String, hash: String) -> Result<bool, Error> {
        self.run(move || {
            let hash = PasswordHash::new(&hash).map_err(Error::internal)?;
            Ok(Argon2::default().verify_password(&bytes(&password), &hash).is_ok())
        })
        .await
    }

    /// The turn goes with the work, so that it lasts even if the caller leaves.
    async fn run<T: Send + 'static>(
        self,
        work: impl FnOnce() -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let with_turn = move || {
            let _turn = self.0;
            work()
        };
        spawn_blocking(with_turn).await.map_err(Error::internal)?
    }
}

/// Keyboards differ in how they spell an accented letter.
fn bytes(password: &str) -> Vec<u8> {
    password.nfc().collect::<String>().into_bytes()
}
