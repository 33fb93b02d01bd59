//! Hashes and verifies passwords. One hash takes 19 MiB and tens of milliseconds, so only a few run at a
//! time, and not on the worker threads.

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

/// A permit to compute a password hash. The number of permits limits how many hashes run at a time.
pub struct HashPermit(Arc<SemaphorePermit<'static>>);

impl HashPermit {
    pub async fn wait() -> Result<Self, Error> {
        PERMITS.acquire().await.map(|permit| Self(permit.into())).map_err(Error::internal)
    }

    pub async fn hash(&self, password: String) -> Result<String, Error> {
        self.run_blocking(move || {
            Ok(Argon2::default()
                .hash_password(&normalized_bytes(&password))
                .map_err(Error::internal)?
                .to_string())
        })
        .await
    }

    pub async fn verify(&self, password: String, hash: String) -> Result<bool, Error> {
        self.run_blocking(move || {
            let hash = PasswordHash::new(&hash).map_err(Error::internal)?;
            Ok(Argon2::default().verify_password(&normalized_bytes(&password), &hash).is_ok())
        })
        .await
    }

    /// Runs `work` on a blocking thread. The thread keeps the permit, so the limit holds even if the caller
    /// is cancelled.
    async fn run_blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let permit = Arc::clone(&self.0);
        let work_with_permit = move || {
            let _permit = permit;
            work()
        };
        spawn_blocking(work_with_permit).await.map_err(Error::internal)?
    }
}

/// Checks a hash from an imported file. It must cost no more to verify than Waypost's own hashes.
pub fn check_imported(text: &str) -> Result<(), &'static str> {
    let hash = PasswordHash::new(text)
        .ok()
        .filter(|hash| hash.algorithm.as_str() == "argon2id" && hash.hash.is_some());
    let params = hash.and_then(|hash| Params::try_from(&hash).ok()).ok_or("is not an Argon2id hash")?;
    let is_within_limit = params.m_cost() <= Params::DEFAULT_M_COST
        && params.t_cost() <= Params::DEFAULT_T_COST
        && params.p_cost() <= Params::DEFAULT_P_COST;
    if is_within_limit {
        Ok(())
    } else {
        Err("costs more to verify than the Argon2 limit of m=19456,t=2,p=1")
    }
}

/// Normalizes to NFC, because keyboards differ in how they encode an accented letter.
fn normalized_bytes(password: &str) -> Vec<u8> {
    password.nfc().collect::<String>().into_bytes()
}
