//! Making a workspace's links. One link is a bulk call of one.
//!
//! The links go through each step together, so that a thousand cost few trips to the store. A link
//! that loses a race for its code or its unique name goes round again, and then sees who won.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use super::{
    LinkInput, Links,
    candidate::{Candidate, CodeChoice},
    codes::{MAX_DRAWS, Vacancy},
    unique::{Standing, WAIT},
};
use crate::{
    error::Error,
    model::{Code, Link, Origin, Workspace, WorkspaceId, random_id},
    store::{Gatherer, LinkWrite, StoreError, StoreResult},
    tenants::Allowance,
};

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

pub(super) type Creates =
    Gatherer<(WorkspaceId, String, bool, Option<i64>), (Workspace, LinkInput), Result<Created, Error>>;

/// Where the candidates go that drop out of a round.
#[derive(Default)]
pub(super) struct Progress {
    pub settled: Vec<(usize, Result<Created, Error>)>,
    pub next_round: Vec<Candidate>,
}

impl Links {
    /// Links that a workspace asks for at the same time are made as one bulk call.
    pub async fn create(
        self: &Arc<Self>,
        workspace: &Workspace,
        input: LinkInput,
        root: &Origin,
    ) -> Result<Created, Error> {
        // Others must not wait for a password's hash, nor for a name that a crash has left reserved.
        let loner = input.password.is_some().then(random_id);
        let company =
            (workspace.id, root.to_string(), input.external_id.is_some() || input.reuse.is_some(), loner);
        let (links, root) = (Arc::clone(self), root.clone());
        let trip = move |wishes: Vec<(Workspace, LinkInput)>| {
            let (links, root) = (Arc::clone(&links), root.clone());
            async move {
                let (workspaces, inputs): (Vec<_>, _) =
                    wishes.into_iter().map(|(workspace, input)| (workspace, Ok(input))).unzip();
                let Some(latest) = workspaces.last() else { return Ok(Vec::new()) };
                links.create_many(latest, inputs, &root).await.map_err(|error| match error {
                    Error::Store(cause) => cause,
                    error => StoreError::new(error),
                })
            }
        };
        self.creates.call_here(company, (workspace.clone(), input), trip).await?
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
        let (mut progress, mut domains) = (Progress::default(), HashMap::new());
        for (place, input) in inputs.into_iter().enumerate() {
            progress.enter(
                place,
                async { self.candidate(place, &input?, workspace, root, &mut domains).await }.await,
            )?;
        }
        self.settle(workspace, progress).await
    }

    pub(super) async fn settle(
        &self,
        workspace: &Workspace,
        mut progress: Progress,
    ) -> Result<Vec<Result<Created, Error>>, Error> {
        while !progress.next_round.is_empty() {
            let settled_before = progress.settled.len();
            let mut candidates = std::mem::take(&mut progress.next_round);
            candidates.sort_by_key(|candidate| candidate.place);
            let candidates = self.drop_existing(workspace.id, candidates, &mut progress).await?;
            let candidates = self.find_codes(workspace, candidates, &mut progress).await?;
            let candidates = self.reserve_names(workspace.id, candidates, &mut progress).await?;
            self.write(workspace, candidates, &mut progress).await?;
            if progress.settled.len() == settled_before {
                // At random, so that calls that stood back from each other do not meet again.
                tokio::time::sleep(WAIT.mul_f64(rand::random_range(0.5..4.0))).await;
            }
        }
        Ok(progress.into_results())
    }

    pub(super) async fn drop_existing(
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
        let mut allowance = self.allowance(workspace).await?;

        let (mut kept, mut codes, mut names) = (Vec::new(), HashSet::new(), HashSet::new());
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
                    return Err(StoreError::new("every generated code was taken").into());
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

    pub async fn allowance(&self, workspace: &Workspace) -> Result<Allowance, Error> {
        self.tenants.allowance(workspace, "links", |plan| plan.links, self.count(workspace.id)).await
    }

    async fn write(
        &self,
        workspace: &Workspace,
        candidates: Vec<Candidate>,
        progress: &mut Progress,
    ) -> Result<(), Error> {
        if candidates.is_empty() {
            return Ok(());
        }
        self.add_entries(workspace.id, &links_of(&candidates)).await?;
        // The entries are what is counted, so racing bulk calls see each other here and stand back.
        let fits = !self.allowance(workspace).await?.is_far_exceeded();
        let write = |one: &Candidate| LinkWrite { link: one.link.clone(), replacing: one.tombstone };
        let writes: Vec<_> = candidates.iter().filter(|_| fits).map(write).collect();
        let mut written = self.store.put_links(&writes).await?.into_iter();
        let (made, lost): (Vec<_>, Vec<_>) =
            candidates.into_iter().partition(|_| written.next() == Some(true));
        for Candidate { place, link, .. } in made {
            self.cache.forget(&link.key);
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
        let outcome = if existing.url == candidate.link.url {
            Ok(Created::Existing(existing))
        } else {
            Err(Error::taken(
                "external_id",
                format_args!("the link {} has it, with another url.", existing.handle()),
            ))
        };
        self.settled.push((candidate.place, outcome));
    }
}

pub(super) fn links_of(candidates: &[Candidate]) -> Vec<&Link> {
    candidates.iter().map(|candidate| &candidate.link).collect()
}
