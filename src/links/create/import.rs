//! What an import adds to making a link: its dates, clicks and password hash from the file, and a dry run.

use std::hash::{BuildHasher, Hash};

use foldhash::{HashMap, fast::FixedState};
use jiff::Timestamp;
use sha2::{Digest, Sha256};

use super::{
    candidate::{Candidate, CodeChoice},
    progress::Created,
};
use crate::{
    error::Error,
    links::{index::reservations::UniqueKey, input::LinkInput},
    model::{Alphabet, Clicks, Code, Link},
    support::password,
    tenants::QuotaCheck,
};

/// A link from a file, with the fields that the API cannot set.
#[derive(Clone, Debug)]
pub struct ImportedLink {
    pub input: LinkInput,
    pub created_at: Option<Timestamp>,
    pub updated_at: Option<Timestamp>,
    pub clicks: Clicks,
    pub password_hash: Option<String>,
}

impl ImportedLink {
    /// Adds those fields to the candidate that was built from `input`.
    pub(super) fn add_imported_fields(self, mut candidate: Candidate) -> Result<Candidate, Error> {
        let link = &mut candidate.link;
        if let Some(hash) = &self.password_hash {
            password::check_imported(hash).map_err(|reason| Error::invalid("password_hash", reason))?;
            link.details.options.password_hash = Some(hash.clone());
        }
        link.created_at = self.created_at.or(link.created_at);
        link.details.updated_at = self.updated_at;
        link.clicks = self.clicks;
        // A second import finds a link by its code, its `external_id` or `reuse`. This link has none of them.
        if candidate.code_choice == CodeChoice::Generated
            && !link.is_plain()
            && link.details.external_id.is_none()
        {
            link.key.code = repeatable_code(link, self.password_hash.or(self.input.password.flatten()));
            candidate.code_choice = CodeChoice::Custom;
            candidate.reuse = false;
            candidate.unique_key = None;
        }
        Ok(Candidate { is_imported: true, ..candidate })
    }
}

/// A code that is the same each time the row is imported. It uses the password as the row has it, because a
/// new hash has a new salt.
fn repeatable_code(link: &Link, password: Option<String>) -> Code {
    let mut options = link.details.options.clone();
    options.password_hash = password;
    let row = serde_json::json!([link.workspace, link.url, link.expires_at, options]).to_string();
    let number = Sha256::digest(row).iter().take(8).fold(0, |number, byte| number << 8 | u128::from(*byte));
    Code::from_number(number, Alphabet::Base58)
}

/// Remembers the links that a dry run would have made, so that later rows can collide with them.
pub struct DryRun {
    quota: QuotaCheck,
    /// The URL for each code and each unique key. Both are hashed, so that a million rows need little memory.
    urls: HashMap<u64, u64>,
}

impl DryRun {
    pub(super) fn new(quota: QuotaCheck) -> Self {
        Self { quota, urls: HashMap::default() }
    }

    /// The result for a candidate that collides with no stored link.
    pub(super) fn add(&mut self, candidate: Candidate) -> Result<Created, Error> {
        let link = &candidate.link;
        let url = fingerprint(&link.url);
        let unique_key = candidate.unique_key.as_ref().map(fingerprint);
        let code = (candidate.code_choice == CodeChoice::Custom).then(|| fingerprint(&link.key));
        let url_of = |key: Option<u64>| self.urls.get(&key?).copied();
        let differs_in =
            |field| Error::taken("external_id", format_args!("an earlier row has it, with another {field}."));
        match (url_of(unique_key), url_of(code)) {
            (Some(other), _) if other != url => Err(differs_in("url")),
            (Some(_), url_of_code) if code.is_some() && url_of_code != Some(url) => {
                Err(differs_in("code or domain"))
            }
            (None, Some(other)) if other != url => Err(candidate.code_taken()),
            (Some(_), _) | (_, Some(_)) => Ok(Created::Existing(candidate.link)),
            (None, None) => {
                self.quota.take_one()?;
                let reuse_key = link.is_plain().then(|| fingerprint(UniqueKey::for_reuse(link)));
                self.urls.extend([unique_key, code, reuse_key].into_iter().flatten().map(|key| (key, url)));
                Ok(Created::New(candidate.link))
            }
        }
    }
}

fn fingerprint(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}
