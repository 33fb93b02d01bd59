//! Links that had a life elsewhere. They are made as any other, but a second try finds the first.

use std::hash::{BuildHasher, Hash};

use foldhash::{HashMap, fast::FixedState};
use jiff::Timestamp;
use sha2::{Digest, Sha256};

use super::{
    Progress,
    candidate::{Candidate, CodeChoice},
    codes::Vacancy,
    links_of,
};
use crate::{
    error::Error,
    links::{Created, LinkInput, Links, unique::UniqueName},
    model::{Clicks, Code, Origin, Workspace},
    support::password,
    tenants::QuotaCheck,
};

#[derive(Clone, Debug)]
pub struct Imported {
    pub input: LinkInput,
    pub created_at: Option<Timestamp>,
    pub updated_at: Option<Timestamp>,
    pub clicks: Clicks,
    pub password_hash: Option<String>,
}

/// What a dry run would have made so far.
pub struct DryRun {
    allowance: QuotaCheck,
    /// Of each code and unique name, the URL. Both are hashed, so that a million take little room.
    made: HashMap<u64, u64>,
}

fn fingerprint(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

impl DryRun {
    pub fn new(allowance: QuotaCheck) -> Self {
        Self { allowance, made: HashMap::default() }
    }

    fn admit(&mut self, candidate: Candidate) -> Result<Created, Error> {
        let link = &candidate.link;
        let url = fingerprint(&link.url);
        let name = candidate.name.as_ref().map(fingerprint);
        let code = matches!(candidate.code, CodeChoice::Custom).then(|| fingerprint(&link.key));
        let id_taken =
            |other| Error::taken("external_id", format_args!("an earlier row has it, with another {other}."));
        match (name.and_then(|name| self.made.get(&name)), code.and_then(|code| self.made.get(&code))) {
            (Some(other), _) if *other != url => Err(id_taken("url")),
            (Some(_), of_code) if code.is_some() && of_code != Some(&url) => Err(id_taken("code or domain")),
            (None, Some(other)) if *other != url => Err(candidate.code_taken()),
            (Some(_), _) | (_, Some(_)) => Ok(Created::Existing(candidate.link)),
            (None, None) => {
                self.allowance.take_one()?;
                let likeness = link.is_plain().then(|| fingerprint(UniqueName::for_reuse(link)));
                self.made.extend([name, code, likeness].into_iter().flatten().map(|mark| (mark, url)));
                Ok(Created::New(candidate.link))
            }
        }
    }
}

impl Links {
    /// Answers for each link, in order. With a rehearsal, nothing is written.
    pub async fn import(
        &self,
        workspace: &Workspace,
        links: Vec<Result<Imported, Error>>,
        root: &Origin,
        dry_run: Option<&mut DryRun>,
    ) -> Result<Vec<Result<Created, Error>>, Error> {
        let mut progress = Progress::default();
        let mut domains = Default::default();
        for (place, link) in links.into_iter().enumerate() {
            let candidate = async {
                let link = link?;
                self.candidate(place, &link.input, workspace, root, &mut domains).await?.with_past(link)
            };
            progress.enter(place, candidate.await)?;
        }
        let Some(dry_run) = dry_run else {
            return self.settle(workspace, progress).await;
        };
        let candidates = std::mem::take(&mut progress.next_round);
        let candidates = self.drop_existing(workspace.id, candidates, &mut progress).await?;
        // Another request is making these now.
        for pending in std::mem::take(&mut progress.next_round) {
            progress.settle_on(&pending, pending.link.clone());
        }
        let vacancies = self.vacancies_beside_maps(&links_of(&candidates)).await?;
        for (candidate, vacancy) in candidates.into_iter().zip(vacancies) {
            match (vacancy, &candidate.code) {
                (Vacancy::Taken(holder), CodeChoice::Custom) => progress.settle_taken(&candidate, holder),
                _ => progress.settled.push((candidate.place, dry_run.admit(candidate))),
            }
        }
        Ok(progress.into_results())
    }
}

impl Candidate {
    fn with_past(mut self, past: Imported) -> Result<Self, Error> {
        let link = &mut self.link;
        if let Some(hash) = &past.password_hash {
            password::check_imported(hash).map_err(|reason| Error::invalid("password_hash", reason))?;
            link.details.options.password_hash = Some(hash.clone());
        }
        link.created_at = past.created_at.or(link.created_at);
        link.details.updated_at = past.updated_at;
        link.clicks = past.clicks;
        // `reuse` finds only a plain link, so any other gets a code that a second run arrives at too.
        if matches!(self.code, CodeChoice::Generated)
            && !link.is_plain()
            && link.details.external_id.is_none()
        {
            let mut options = link.details.options.clone();
            // A hash made now has a new salt each time.
            options.password_hash = past.password_hash.or(past.input.password.flatten());
            let row = serde_json::json!([link.workspace, link.url, link.expires_at, options]).to_string();
            let number = Sha256::digest(row).iter().take(8).fold(0, |all, byte| all << 8 | u128::from(*byte));
            link.key.code = Code::from_number(number, crate::model::Alphabet::Base58);
            (self.code, self.reuse, self.name) = (CodeChoice::Custom, false, None);
        }
        Ok(Self { is_imported: true, ..self })
    }
}
