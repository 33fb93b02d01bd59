//! One attempt to store a call's candidates.
//!
//! All candidates go through each step together, so a thousand links need only a few calls to the store. A
//! candidate that loses a race for its code or its unique key is left for the next round, which sees the winner.

use std::{collections::HashSet, mem};

use tokio::time::Instant;

use super::{
    candidate::{Candidate, CodeChoice},
    codes::{self, CodeAvailability, MAX_CODE_COLLISIONS, no_free_code},
    progress::{Created, Progress},
};
use crate::{
    error::Error,
    links::{
        index::{
            self, TIME_TO_WRITE,
            reservations::{self, ReservationRequest, ReservationStatus},
        },
        write::{LinkChange, LinkWriter, WriteContext},
    },
    maps::Maps,
    model::{Alphabet, Code, Workspace},
    store::{Store, StoreResult},
    support::{bulk, clock::Clock},
    tenants::{QuotaCheck, Tenants},
};

pub(super) struct Round<'a> {
    pub store: &'a dyn Store,
    pub tenants: &'a Tenants,
    pub maps: &'a Maps,
    pub writer: &'a LinkWriter,
    pub clock: &'a Clock,
    pub alphabet: Alphabet,
    pub context: &'a WriteContext<'a>,
}

/// The workspace's limit on links. It counts the index entries in the workspace's list of links.
pub(super) async fn link_quota(
    store: &dyn Store,
    tenants: &Tenants,
    workspace: &Workspace,
) -> Result<QuotaCheck, Error> {
    let used = async { Ok(index::link_list(store, workspace.id).count().await?) };
    tenants.quota(workspace, "links", |plan| plan.links, used).await
}

impl Round<'_> {
    pub async fn run(&self, progress: &mut Progress) -> Result<(), Error> {
        let mut candidates = mem::take(&mut progress.next_round);
        candidates.sort_by_key(|candidate| candidate.request_index);
        let candidates = self.skip_existing(candidates, progress).await?;
        let candidates = self.choose_codes(candidates, progress).await?;
        let deadline = Instant::now() + TIME_TO_WRITE;
        let candidates = self.reserve_unique_keys(candidates, progress).await?;
        self.write(candidates, deadline, progress).await
    }

    /// Returns the candidates whose link does not exist yet, going by `external_id` and `reuse`.
    pub async fn skip_existing(
        &self,
        candidates: Vec<Candidate>,
        progress: &mut Progress,
    ) -> StoreResult<Vec<Candidate>> {
        let workspace = self.context.workspace.id;
        let now = self.clock.now();
        let statuses = reservations::with_statuses(
            self.store,
            workspace,
            candidates,
            |one| one.unique_key.as_ref(),
            now,
        );
        let mut unreserved = Vec::new();
        for (candidate, status) in statuses.await? {
            match status {
                ReservationStatus::Taken(link) => progress.finish_with_existing(&candidate, *link),
                ReservationStatus::Pending(_) => progress.next_round.push(candidate),
                ReservationStatus::Free { abandoned } => {
                    unreserved.push(Candidate { abandoned_reservation: abandoned, ..candidate });
                }
            }
        }
        // A plain link that was made without `reuse` has no reservation, but can be reused too.
        let reusable =
            index::find_reusable(self.store, workspace, unreserved, |one| one.reuse.then_some(&one.link));
        let mut new = Vec::new();
        for (candidate, existing) in reusable.await? {
            match existing {
                Some(link) => progress.finish_with_existing(&candidate, link),
                None => new.push(candidate),
            }
        }
        Ok(new)
    }

    pub async fn with_code_availability(
        &self,
        candidates: Vec<Candidate>,
    ) -> Result<Vec<(Candidate, CodeAvailability)>, Error> {
        codes::with_availability_in_maps(self.store, self.maps, candidates, |candidate| &candidate.link).await
    }

    /// Gives each candidate a position and a code. Returns those whose code is free and that fit in the plan.
    async fn choose_codes(
        &self,
        mut candidates: Vec<Candidate>,
        progress: &mut Progress,
    ) -> Result<Vec<Candidate>, Error> {
        if candidates.is_empty() {
            return Ok(candidates);
        }
        let first_position = self.store.next_counter(candidates.len() as u64).await?;
        for (position, Candidate { link, code_choice, .. }) in (first_position..).zip(&mut candidates) {
            link.details.position = position;
            match *code_choice {
                CodeChoice::Custom => {}
                CodeChoice::Random { length } => link.key.code = Code::random(length, self.alphabet),
                CodeChoice::Generated => link.key.code = Code::generate(position, self.alphabet),
            }
        }
        let checked = self.with_code_availability(candidates).await?;
        let mut quota = self.quota().await?;
        let mut chosen = Vec::new();
        let mut chosen_link_keys = HashSet::new();
        let mut chosen_unique_keys = HashSet::new();
        for (mut candidate, availability) in checked {
            let is_duplicate = chosen_link_keys.contains(&candidate.link.key)
                || candidate.unique_key.as_ref().is_some_and(|key| chosen_unique_keys.contains(key));
            match availability {
                // The next round finds the link of the earlier request in this call.
                CodeAvailability::Free { .. } if is_duplicate => progress.next_round.push(candidate),
                CodeAvailability::Free { tombstone } => match quota.take_one() {
                    Ok(()) => {
                        chosen_link_keys.insert(candidate.link.key.clone());
                        chosen_unique_keys.extend(candidate.unique_key.clone());
                        chosen.push(Candidate { tombstone, ..candidate });
                    }
                    Err(error) => progress.results.push((candidate.request_index, Err(error))),
                },
                CodeAvailability::Taken { by } if candidate.code_choice == CodeChoice::Custom => {
                    progress.finish_with_taken_code(&candidate, by);
                }
                CodeAvailability::Taken { .. } if candidate.code_collisions < MAX_CODE_COLLISIONS => {
                    candidate.code_collisions += 1;
                    progress.next_round.push(candidate);
                }
                CodeAvailability::Taken { .. } => return Err(no_free_code().into()),
            }
        }
        Ok(chosen)
    }

    /// Returns the candidates that got their reservation, or need none.
    async fn reserve_unique_keys(
        &self,
        candidates: Vec<Candidate>,
        progress: &mut Progress,
    ) -> StoreResult<Vec<Candidate>> {
        let request = |candidate: &Candidate| {
            Some(ReservationRequest {
                key: candidate.unique_key.clone()?,
                link: (&candidate.link).into(),
                replacing: candidate.abandoned_reservation.clone(),
            })
        };
        let reserve = |requests| {
            reservations::reserve(self.store, self.context.workspace.id, requests, self.clock.now())
        };
        let mut reserved = Vec::new();
        for (candidate, is_reserved) in bulk::with_results(candidates, request, reserve).await? {
            match is_reserved {
                Some(true) | None => reserved.push(candidate),
                Some(false) => progress.next_round.push(candidate),
            }
        }
        Ok(reserved)
    }

    async fn write(
        &self,
        candidates: Vec<Candidate>,
        deadline: Instant,
        progress: &mut Progress,
    ) -> Result<(), Error> {
        if candidates.is_empty() {
            return Ok(());
        }
        let with_change = |candidate: Candidate| {
            let change = LinkChange::Create { new: candidate.link.clone(), tombstone: candidate.tombstone };
            (candidate, change)
        };
        // The quota counts index entries, so racing bulk calls see each other here, and back off.
        let may_write =
            async { Ok::<_, Error>(!self.quota().await?.is_far_exceeded() && Instant::now() < deadline) };
        let changes = candidates.into_iter().map(with_change).collect();
        for (candidate, written) in self.writer.write_if(&self.context.actor, changes, may_write).await? {
            match written {
                Some(link) => progress.results.push((candidate.request_index, Ok(Created::New(link)))),
                None => progress.next_round.push(candidate),
            }
        }
        Ok(())
    }

    async fn quota(&self) -> Result<QuotaCheck, Error> {
        link_quota(self.store, self.tenants, self.context.workspace).await
    }
}
