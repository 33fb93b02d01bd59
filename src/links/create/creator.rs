//! Makes a workspace's links: one, many, or those of an import. A call repeats rounds (see `round.rs`)
//! until every request has a result.

use std::{mem, sync::Arc};

use super::{
    candidate::{CandidateBuilder, CodeChoice},
    codes::CodeAvailability,
    import::{DryRun, ImportedLink},
    progress::{Created, Progress},
    round::{Round, link_quota},
};
use crate::{
    config::Config,
    error::Error,
    links::{
        index::reservations::RETRY_PAUSE,
        input::LinkInput,
        write::{LinkWriter, WriteContext},
    },
    maps::Maps,
    model::{Actor, Alphabet, Origin, Workspace, WorkspaceId},
    store::{Batcher, Store},
    support::clock::Clock,
    tenants::Tenants,
};

pub const MAX_IN_BULK: usize = 1000;
/// Each password takes tens of milliseconds to hash.
pub const MAX_PASSWORDS_IN_BULK: usize = 20;

/// Requests share a batch if they have the same workspace, actor and root address.
type BatchKey = (WorkspaceId, Actor, String);
/// `None` if the request needs another round.
type FirstRoundResult = Option<Result<Created, Error>>;

pub struct LinkCreator {
    store: Arc<dyn Store>,
    tenants: Arc<Tenants>,
    maps: Arc<Maps>,
    writer: LinkWriter,
    clock: Clock,
    alphabet: Alphabet,
    batcher: Batcher<BatchKey, (Workspace, LinkInput), FirstRoundResult>,
}

impl LinkCreator {
    pub(in crate::links) fn new(
        config: &Config,
        store: &Arc<dyn Store>,
        tenants: &Arc<Tenants>,
        maps: &Arc<Maps>,
        writer: &LinkWriter,
        clock: &Clock,
    ) -> Self {
        Self {
            store: Arc::clone(store),
            tenants: Arc::clone(tenants),
            maps: Arc::clone(maps),
            writer: writer.clone(),
            clock: clock.clone(),
            alphabet: config.code_alphabet,
            batcher: Batcher::default(),
        }
    }

    /// Requests that arrive at the same time share their first round. A second round, and the hashing of a
    /// password, run alone, so that they delay no other request.
    pub async fn create(
        self: &Arc<Self>,
        context: &WriteContext<'_>,
        input: LinkInput,
    ) -> Result<Created, Error> {
        if input.password.is_none()
            && let Some(result) = self.create_in_batch(context, input.clone()).await?
        {
            return result;
        }
        let mut results = self.create_many(context, vec![Ok(input)]).await?;
        results.pop().ok_or_else(|| Error::internal("a link had no result"))?
    }

    /// Returns a result for each input, in order.
    pub async fn create_many(
        &self,
        context: &WriteContext<'_>,
        inputs: Vec<Result<LinkInput, Error>>,
    ) -> Result<Vec<Result<Created, Error>>, Error> {
        let passwords =
            inputs.iter().flatten().filter(|input| matches!(input.password, Some(Some(_)))).count();
        if passwords > MAX_PASSWORDS_IN_BULK {
            let reason = format_args!("more than the limit of {MAX_PASSWORDS_IN_BULK} have a password");
            return Err(Error::invalid("links", reason));
        }
        let mut builder = self.candidate_builder(context);
        let mut progress = Progress::default();
        for (index, input) in inputs.into_iter().enumerate() {
            progress.add_request(index, async { builder.build(index, &input?).await }.await)?;
        }
        self.run_rounds(context, progress).await
    }

    pub async fn start_dry_run(&self, workspace: &Workspace) -> Result<DryRun, Error> {
        link_quota(&*self.store, &self.tenants, workspace).await.map(DryRun::new)
    }

    /// Returns a result for each link, in order. A link that an earlier import made is found, not made again.
    /// With a dry run, nothing is written.
    pub async fn import(
        &self,
        context: &WriteContext<'_>,
        links: Vec<Result<ImportedLink, Error>>,
        dry_run: Option<&mut DryRun>,
    ) -> Result<Vec<Result<Created, Error>>, Error> {
        let mut builder = self.candidate_builder(context);
        let mut progress = Progress::default();
        for (index, link) in links.into_iter().enumerate() {
            let candidate = async {
                let link = link?;
                let candidate = builder.build(index, &link.input).await?;
                link.add_imported_fields(candidate)
            };
            progress.add_request(index, candidate.await)?;
        }
        match dry_run {
            Some(dry_run) => self.dry_run_results(context, progress, dry_run).await,
            None => self.run_rounds(context, progress).await,
        }
    }

    async fn run_rounds(
        &self,
        context: &WriteContext<'_>,
        mut progress: Progress,
    ) -> Result<Vec<Result<Created, Error>>, Error> {
        while !progress.next_round.is_empty() {
            let results_before = progress.results.len();
            self.round(context).run(&mut progress).await?;
            if progress.results.len() == results_before {
                // The pause is random, so that calls that backed off from each other do not collide again.
                tokio::time::sleep(RETRY_PAUSE.mul_f64(rand::random_range(0.5..4.0))).await;
            }
        }
        Ok(progress.into_results())
    }

    /// The results that [`Self::run_rounds`] would have, from the steps that only read.
    async fn dry_run_results(
        &self,
        context: &WriteContext<'_>,
        mut progress: Progress,
        dry_run: &mut DryRun,
    ) -> Result<Vec<Result<Created, Error>>, Error> {
        let round = self.round(context);
        let candidates = round.skip_existing(mem::take(&mut progress.next_round), &mut progress).await?;
        // Another request is making these links now.
        for pending in mem::take(&mut progress.next_round) {
            progress.finish_with_existing(&pending, pending.link.clone());
        }
        for (candidate, availability) in round.with_code_availability(candidates).await? {
            match availability {
                CodeAvailability::Taken { by } if candidate.code_choice == CodeChoice::Custom => {
                    progress.finish_with_taken_code(&candidate, by);
                }
                _ => progress.results.push((candidate.request_index, dry_run.add(candidate))),
            }
        }
        Ok(progress.into_results())
    }

    async fn create_in_batch(
        self: &Arc<Self>,
        context: &WriteContext<'_>,
        input: LinkInput,
    ) -> Result<FirstRoundResult, Error> {
        let key = (context.workspace.id, context.actor.clone(), context.root.to_string());
        let shared = Arc::new((Arc::clone(self), context.actor.clone(), context.root.clone()));
        let run_batch = move |requests: Vec<_>| {
            let shared = Arc::clone(&shared);
            async move {
                let (creator, actor, root) = &*shared;
                Ok(creator.first_round(actor, root, &requests).await)
            }
        };
        Ok(self.batcher.call_local(key, (context.workspace.clone(), input), run_batch).await?)
    }

    async fn first_round(
        &self,
        actor: &Actor,
        root: &Origin,
        requests: &[(Workspace, LinkInput)],
    ) -> Vec<FirstRoundResult> {
        // The last request has the newest copy of the workspace.
        let Some((workspace, _)) = requests.last() else { return Vec::new() };
        let context = WriteContext { actor: actor.clone(), workspace, root };
        let mut progress = Progress::default();
        let round = async {
            let mut builder = self.candidate_builder(&context);
            for (index, (_, input)) in requests.iter().enumerate() {
                progress.add_request(index, builder.build(index, input).await)?;
            }
            self.round(&context).run(&mut progress).await
        };
        let store_error = match round.await {
            Err(Error::Store(cause)) => Some(cause),
            _ => None,
        };
        let mut results: Vec<_> =
            requests.iter().map(|_| store_error.clone().map(|cause| Err(cause.into()))).collect();
        for (index, result) in progress.results {
            results[index] = Some(result);
        }
        results
    }

    fn candidate_builder<'a>(&'a self, context: &'a WriteContext<'a>) -> CandidateBuilder<'a> {
        CandidateBuilder::new(context, &self.tenants, &self.clock, self.alphabet)
    }

    fn round<'a>(&'a self, context: &'a WriteContext<'a>) -> Round<'a> {
        let Self { store, tenants, maps, writer, clock, alphabet, .. } = self;
        Round { store: &**store, tenants, maps, writer, clock, alphabet: *alphabet, context }
    }
}
