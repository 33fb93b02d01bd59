//! Making a workspace's links. One link is a bulk call of one.
//!
//! The links go through each step together, so that a thousand cost few trips to the store. A link
//! that loses a race for its code or its unique name goes round again, and then sees who won.

pub(super) mod anonymous;
pub(super) mod candidate;
pub(super) mod codes;
pub(super) mod import;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use tokio::time::Instant;

use super::{
    LinkInput, Links,
    unique::{Standing, TIME_TO_WRITE, WAIT},
};
use crate::{
    error::Error,
    model::{Code, Link, Origin, Workspace, WorkspaceId},
    store::{Batcher, LinkWrite, StoreResult},
    tenants::QuotaCheck,
};
use candidate::{Candidate, CodeChoice};
use codes::{MAX_DRAWS, Vacancy, no_free_code};

pub const MAX_IN_BULK: usize = 1000;
/// Each takes tens of milliseconds to hash.
pub const MAX_PASSWORDS_IN_BULK: usize = 20;

#[derive(Debug)]
pub enum Created {
    New(Link),
    /// Found by `external_id` or `reuse`.
    Existing(Link),
}

impl Created {
    pub fn into_link(self) -> Link {
        let (Self::New(link) | Self::Existing(link)) = self;
        link
    }
}

/// By workspace and root. `None` is a link that the trip has not settled.
pub(in crate::links) type Creates =
    Batcher<(WorkspaceId, String), (Workspace, LinkInput), Option<Result<Created, Error>>>;

/// Where the candidates go that drop out of a round.
#[derive(Default)]
pub(in crate::links) struct Progress {
    pub settled: Vec<(usize, Result<Created, Error>)>,
    pub next_round: Vec<Candidate>,
}

impl Links {
    /// Links that a workspace asks for at the same time go through their first round together. Nobody waits
    /// for another's second round, or for the hash of another's password.
    pub async fn create(
        self: &Arc<Self>,
        workspace: &Workspace,
        input: LinkInput,
        root: &Origin,
    ) -> Result<Created, Error> {
        let links = Arc::clone(self);
        let own_root = root.clone();
        let trip = move |wishes: Vec<_>| {
            let links = Arc::clone(&links);
            let root = own_root.clone();
            async move { Ok(links.first_round(&wishes, &root).await) }
        };
        let company = (workspace.id, root.to_string());
        let wish = (workspace.clone(), input.clone());
        if input.password.is_none()
            && let Some(outcome) = self.creates.call_here(company, wish, trip).await?
        {
            return outcome;
        }
        self.create_many(workspace, vec![Ok(input)], root)
            .await?
            .pop()
            .ok_or_else(|| Error::internal("a link had no result"))?
    }

    async fn first_round(
        &self,
        wishes: &[(Workspace, LinkInput)],
        root: &Origin,
    ) -> Vec<Option<Result<Created, Error>>> {
        let Some((workspace, _)) = wishes.last() else { return Vec::new() };
        let mut progress = Progress::default();
        let mut domains = HashMap::new();
        let round = async {
            for (place, (_, input)) in wishes.iter().enumerate() {
                progress.enter(place, self.candidate(place, input, workspace, root, &mut domains).await)?;
            }
            self.round(workspace, &mut progress).await
        };
        let failure = match round.await {
            Err(Error::Store(cause)) => Some(cause),
            _ => None,
        };
        let mut outcomes: Vec<_> =
            wishes.iter().map(|_| failure.clone().map(|cause| Err(cause.into()))).collect();
        progress.settled.into_iter().for_each(|(place, outcome)| outcomes[place] = Some(outcome));
        outcomes
    }

    /// Answers for each input, in order.
    pub async fn create_many(
        &self,
        workspace: &Workspace,
        inputs: Vec<Result<LinkInput, Error>>,
        root: &Origin,
    ) -> Result<Vec<Result<Created, Error>>, Error> {
        if inputs.iter().flatten().filter(|input| matches!(input.password, Some(Some(_)))).count()
            > MAX_PASSWORDS_IN_BULK
        {
            return Err(Error::invalid(
                "links",
                format_args!("more than the limit of {MAX_PASSWORDS_IN_BULK} have a password"),
            ));
        }
        let mut progress = Progress::default();
        let mut domains = HashMap::new();
        for (place, input) in inputs.into_iter().enumerate() {
            progress.enter(
                place,
                async { self.candidate(place, &input?, workspace, root, &mut domains).await }.await,
            )?;
        }
        self.settle(workspace, progress).await
    }

    pub(in crate::links) async fn settle(
        &self,
        workspace: &Workspace,
        mut progress: Progress,
    ) -> Result<Vec<Result<Created, Error>>, Error> {
        while !progress.next_round.is_empty() {
            let settled_before = progress.settled.len();
            self.round(workspace, &mut progress).await?;
            if progress.settled.len() == settled_before {
                // At random, so that calls that stood back from each other do not meet again.
                tokio::time::sleep(WAIT.mul_f64(rand::random_range(0.5..4.0))).await;
            }
        }
        Ok(progress.into_results())
    }

    async fn round(&self, workspace: &Workspace, progress: &mut Progress) -> Result<(), Error> {
        let mut candidates = std::mem::take(&mut progress.next_round);
        candidates.sort_by_key(|candidate| candidate.place);
        let candidates = self.drop_existing(workspace.id, candidates, progress).await?;
        let candidates = self.find_codes(workspace, candidates, progress).await?;
        let too_late = Instant::now() + TIME_TO_WRITE;
        let candidates = self.reserve_names(workspace.id, candidates, progress).await?;
        self.write(workspace, candidates, too_late, progress).await
    }

    pub(in crate::links) async fn drop_existing(
        &self,
        workspace: WorkspaceId,
        candidates: Vec<Candidate>,
        progress: &mut Progress,
    ) -> StoreResult<Vec<Candidate>> {
        let names: Vec<_> = candidates.iter().filter_map(|candidate| candidate.name.as_ref()).collect();
        let mut standings = self.standings(workspace, &names).await?.into_iter();
        let mut free = Vec::new();
        for mut candidate in candidates {
            match candidate.name.as_ref().and_then(|_| standings.next()).unwrap_or(Standing::Free(None)) {
                Standing::Held(link) => progress.settle_on(&candidate, *link),
                Standing::Pending(_) => progress.next_round.push(candidate),
                Standing::Free(dead) => {
                    candidate.dead_reservation = dead;
                    free.push(candidate);
                }
            }
        }
        // A plain link that was made without `reuse` has reserved nothing.
        let reusing: Vec<_> = free.iter().filter(|one| one.reuse).map(|one| &one.link).collect();
        let mut twins = self.plain_twins(workspace, &reusing).await?.into_iter();
        free.retain(|candidate| match candidate.reuse.then(|| twins.next().flatten()).flatten() {
            Some(link) => {
                progress.settle_on(candidate, link);
                false
            }
            None => true,
        });
        Ok(free)
    }

    /// Keeps the candidates that have a free code and fit in the plan.
    async fn find_codes(
        &self,
        workspace: &Workspace,
        mut candidates: Vec<Candidate>,
        progress: &mut Progress,
    ) -> Result<Vec<Candidate>, Error> {
        if candidates.is_empty() {
            return Ok(candidates);
        }
        let first = self.store.next_counter(candidates.len() as u64).await?;
        for (counter, candidate) in (first..).zip(&mut candidates) {
            candidate.link.details.position = counter;
            match candidate.code {
                CodeChoice::Custom => {}
                CodeChoice::Random(length) => candidate.link.key.code = Code::random(length, self.alphabet),
                CodeChoice::Generated => candidate.link.key.code = Code::generate(counter, self.alphabet),
            }
        }
        let vacancies = self.vacancies_beside_maps(&links_of(&candidates)).await?;
        let mut allowance = self.quota(workspace).await?;

        let mut kept = Vec::new();
        let mut codes = HashSet::new();
        let mut names = HashSet::new();
        for (mut candidate, vacancy) in candidates.into_iter().zip(vacancies) {
            match (vacancy, &candidate.code) {
                // Of those in this call that want the same code or name, the first goes alone.
                (Vacancy::Free(_), _)
                    if codes.contains(&candidate.link.key)
                        || candidate.name.as_ref().is_some_and(|name| names.contains(name)) =>
                {
                    progress.next_round.push(candidate);
                }
                (Vacancy::Free(tombstone), _) => match allowance.take_one() {
                    Ok(()) => {
                        codes.insert(candidate.link.key.clone());
                        names.extend(candidate.name.clone());
                        kept.push(Candidate { tombstone, ..candidate });
                    }
                    Err(error) => progress.settled.push((candidate.place, Err(error))),
                },
                (Vacancy::Taken(holder), CodeChoice::Custom) => progress.settle_taken(&candidate, holder),
                (Vacancy::Taken(_), _) if candidate.draws < MAX_DRAWS => {
                    candidate.draws += 1;
                    progress.next_round.push(candidate);
                }
                (Vacancy::Taken(_), _) => {
                    return Err(no_free_code().into());
                }
            }
        }
        Ok(kept)
    }

    async fn reserve_names(
        &self,
        workspace: WorkspaceId,
        candidates: Vec<Candidate>,
        progress: &mut Progress,
    ) -> StoreResult<Vec<Candidate>> {
        let wanted = candidates
            .iter()
            .filter_map(|one| Some((one.name.as_ref()?, &one.link, one.dead_reservation.clone())));
        let mut won = self.reserve(workspace, wanted).await?.into_iter();
        let (kept, lost): (_, Vec<_>) = candidates
            .into_iter()
            .partition(|candidate| candidate.name.is_none() || won.next() == Some(true));
        progress.next_round.extend(lost);
        Ok(kept)
    }

    pub async fn quota(&self, workspace: &Workspace) -> Result<QuotaCheck, Error> {
        self.tenants.quota(workspace, "links", |plan| plan.links, self.count(workspace.id)).await
    }

    async fn write(
        &self,
        workspace: &Workspace,
        candidates: Vec<Candidate>,
        too_late: Instant,
        progress: &mut Progress,
    ) -> Result<(), Error> {
        if candidates.is_empty() {
            return Ok(());
        }
        self.add_entries(workspace.id, &links_of(&candidates)).await?;
        // The entries are what is counted, so racing bulk calls see each other here and stand back.
        let fits = !self.quota(workspace).await?.is_far_exceeded() && Instant::now() < too_late;
        let write = |one: &Candidate| LinkWrite { link: one.link.clone(), replacing: one.tombstone };
        let writes: Vec<_> = candidates.iter().filter(|_| fits).map(write).collect();
        let written = self.store.put_links(&writes).await;
        // Also after an error, since the writes may have been applied.
        writes.iter().for_each(|write| self.cache.invalidate(&write.link.key));
        let mut written = written?.into_iter();
        let (made, lost): (Vec<_>, Vec<_>) =
            candidates.into_iter().partition(|_| written.next() == Some(true));
        for Candidate { place, link, .. } in made {
            progress.settled.push((place, Ok(Created::New(link))));
        }
        self.remove_entries(workspace.id, &links_of(&lost)).await?;
        self.unreserve(workspace.id, &links_of(&lost), None).await?;
        progress.next_round.extend(lost);
        Ok(())
    }
}

impl Progress {
    /// Only a failing store fails the whole call.
    pub fn enter(&mut self, place: usize, candidate: Result<Candidate, Error>) -> Result<(), Error> {
        match candidate {
            Ok(candidate) => self.next_round.push(candidate),
            Err(error @ Error::Store(_)) => return Err(error),
            Err(error) => self.settled.push((place, Err(error))),
        }
        Ok(())
    }

    pub fn into_results(mut self) -> Vec<Result<Created, Error>> {
        self.settled.sort_by_key(|(place, _)| *place);
        self.settled.into_iter().map(|(_, outcome)| outcome).collect()
    }

    pub fn settle_taken(&mut self, candidate: &Candidate, holder: Option<Box<Link>>) {
        match holder.filter(|link| candidate.is_repeat_of(link)) {
            Some(link) => self.settle_on(candidate, *link),
            None => self.settled.push((candidate.place, Err(candidate.code_taken()))),
        }
    }

    pub fn settle_on(&mut self, candidate: &Candidate, existing: Link) {
        let taken = |other| {
            Err(Error::taken(
                "external_id",
                format_args!("the link {} has it, with another {other}.", existing.handle()),
            ))
        };
        // A row's code is an address that is out there already.
        let must_keep_code = candidate.is_imported && matches!(candidate.code, CodeChoice::Custom);
        let outcome = if existing.url != candidate.link.url {
            taken("url")
        } else if must_keep_code && existing.key != candidate.link.key {
            taken("code or domain")
        } else {
            Ok(Created::Existing(existing))
        };
        self.settled.push((candidate.place, outcome));
    }
}

pub(in crate::links) fn links_of(candidates: &[Candidate]) -> Vec<&Link> {
    candidates.iter().map(|candidate| &candidate.link).collect()
}
