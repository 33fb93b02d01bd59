//! Password hashes. One takes 19 MiB and tens of milliseconds, so only a few run at once, off the workers.

mod checker;

use std::sync::Arc;

use argon2::{
    Argon2, Params,
    password_hash::{PasswordHasher, PasswordVerifier, phc::PasswordHash},
};
pub use checker::PasswordChecker;
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    task::spawn_blocking,
};
use unicode_normalization::UnicodeNormalization;

use crate::error::Error;

static PERMITS: Semaphore = Semaphore::const_new(2);

/// The right to do one hash.
pub struct HashPermit(Arc<SemaphorePermit<'static>>);

impl HashPermit {
    pub async fn wait() -> Result<Self, Error> {
        PERMITS.acquire().await.map(|permit| Self(permit.into())).map_err(Error::internal)
    }

    pub async fn hash(&self, password: String) -> Result<String, Error> {
        self.run(move || {
            Ok(Argon2::default().hash_password(&bytes(&password)).map_err(Error::internal)?.to_string())
        })
        .await
    }

    pub async fn verify(&self, password: String, hash: String) -> Result<bool, Error> {
        self.run(move || {
            let hash = PasswordHash::new(&hash).map_err(Error::internal)?;
            Ok(Argon2::default().verify_password(&bytes(&password), &hash).is_ok())
        })
        .await
    }

    /// The work shares the turn, so that it lasts even if the caller leaves.
    async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let permit = Arc::clone(&self.0);
        let with_turn = move || {
            let _permit = permit;
            work()
        };
        spawn_blocking(with_turn).await.map_err(Error::internal)?
    }
}

/// A hash from a file may cost no more to check than one of ours.
pub fn check_imported(text: &str) -> Result<(), &'static str> {
    let hash = PasswordHash::new(text)
        .ok()
        .filter(|hash| hash.algorithm.as_str() == "argon2id" && hash.hash.is_some());
    let params = hash.and_then(|hash| Params::try_from(&hash).ok()).ok_or("is not an Argon2id hash")?;
    let is_cheap = params.m_cost() <= Params::DEFAULT_M_COST
        && params.t_cost() <= Params::DEFAULT_T_COST
        && params.p_cost() <= Params::DEFAULT_P_COST;
    if is_cheap { Ok(()) } else { Err("costs more to verify than the Argon2 limit of m=19456,t=2,p=1") }
}

/// Keyboards differ in how they spell an accented letter.
fn bytes(password: &str) -> Vec<u8> {
    password.nfc().collect::<String>().into_bytes()
}
