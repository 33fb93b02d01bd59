//! API keys. A key is `wp_<workspace>_<secret>`, and only its hash is stored.

use sha2::{Digest, Sha256};

use super::{Tenants, check_not_suspended};
use crate::{
    error::Error,
    model::{ApiKey, Scope, Stage, Workspace, WorkspaceId},
};

/// A key's id is the start of its hash, so the key itself finds its record.
const ID_LENGTH: usize = 12;
const MAX_LABEL_CHARS: usize = 200;
const MAX_KEYS: u64 = 1000;

pub struct NewKey {
    /// Cannot be shown again.
    pub secret: String,
    pub record: ApiKey,
}

impl Tenants {
    pub async fn create_key(
        &self,
        workspace: WorkspaceId,
        scope: Scope,
        label: Option<String>,
    ) -> Result<NewKey, Error> {
        if label.as_ref().is_some_and(|label| label.chars().count() > MAX_LABEL_CHARS) {
            return Err(Error::invalid(
                "label",
                format_args!("must have at most {MAX_LABEL_CHARS} characters"),
            ));
        }
        if self.tables.keys(workspace).count().await? >= MAX_KEYS {
            return Err(Error::Conflict(format!(
                "A workspace can have at most {MAX_KEYS} API keys. Revoke a key first."
            )));
        }
        loop {
            let secret =
                format!("wp_{:x}_{}", workspace.0, bs58::encode(rand::random::<[u8; 24]>()).into_string());
            let (id, sha256) = fingerprint(&secret);
            let record = ApiKey { id, sha256, scope, label: label.clone(), created_at: self.clock.now() };
            if self.tables.keys(workspace).insert(&record.id, record.clone()).await? {
                return Ok(NewKey { secret, record });
            }
        }
    }

    pub async fn keys(&self, workspace: WorkspaceId) -> Result<Vec<ApiKey>, Error> {
        let mut keys = self.tables.keys(workspace).values("").await?;
        keys.sort_by_key(|key| key.created_at);
        Ok(keys)
    }

    /// Takes the key's id, or the key itself, as one that has leaked is found.
    pub async fn revoke_key(&self, workspace: WorkspaceId, id_or_key: &str) -> Result<ApiKey, Error> {
        let hashed = fingerprint(id_or_key).0;
        let key = self.keys(workspace).await?.into_iter().find(|key| key.id == id_or_key || key.id == hashed);
        let key = key.ok_or(Error::NoSuch("key"))?;
        self.tables.keys(workspace).remove(&key.id).await?;
        Ok(key)
    }

    /// Asks the store each time, so a revoked key stops on every node at once.
    /// A write is counted against the key's rate limit.
    pub async fn authorize(&self, secret: &str, needed: Scope) -> Result<(Workspace, ApiKey), Error> {
        let workspace = secret.split('_').nth(1).and_then(|id| i64::from_str_radix(id, 16).ok());
        let workspace = WorkspaceId(workspace.ok_or(Error::Unauthorized)?);
        let (id, sha256) = fingerprint(secret);
        let tables = self.tables.clone();
        let read = move |requests: Vec<()>| {
            let tables = tables.clone();
            let id = id.clone();
            async move {
                let keys = tables.keys(workspace);
                let workspaces = tables.workspaces();
                let number = workspace.to_string();
                let (key, found) = tokio::try_join!(keys.get(&id), workspaces.get(&number))?;
                Ok(vec![key.zip(found); requests.len()])
            }
        };
        let found = self.key_checks.call(sha256.clone(), (), read).await?;
        let is_valid =
            |(key, workspace): &(ApiKey, Workspace)| key.sha256 == sha256 && workspace.stage == Stage::Active;
        let (key, workspace) = found.filter(is_valid).ok_or(Error::Unauthorized)?;

        check_not_suspended(&workspace)?;
        if key.scope < needed {
            return Err(Error::Forbidden("This API key is read-only."));
        }
        if let Some(limit) = self.write_limit.as_ref().filter(|_| needed == Scope::Write) {
            limit.check(&key.sha256)?;
        }
        Ok((workspace, key))
    }
}

/// A fast hash is enough: a key has 192 random bits, so there is nothing to guess.
fn fingerprint(secret: &str) -> (String, String) {
    let sha256 = hex::encode(Sha256::digest(secret));
    (sha256[..ID_LENGTH].to_owned(), sha256)
}
