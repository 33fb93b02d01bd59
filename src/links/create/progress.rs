//! The state of one call that makes links: which requests have a result, and which need another round.

use super::candidate::{Candidate, CodeChoice};
use crate::{error::Error, model::Link};

#[derive(Debug)]
pub enum Created {
    New(Link),
    /// The link was found by `external_id` or `reuse`, or an earlier import made it.
    Existing(Link),
}

impl Created {
    pub fn into_link(self) -> Link {
        let (Self::New(link) | Self::Existing(link)) = self;
        link
    }
}

#[derive(Default)]
pub(super) struct Progress {
    /// Each result, with the index of its request.
    pub results: Vec<(usize, Result<Created, Error>)>,
    pub next_round: Vec<Candidate>,
}

impl Progress {
    /// A request that failed its checks gets its error as its result. A store error fails the whole call.
    pub fn add_request(
        &mut self,
        request_index: usize,
        candidate: Result<Candidate, Error>,
    ) -> Result<(), Error> {
        match candidate {
            Ok(candidate) => self.next_round.push(candidate),
            Err(error @ Error::Store(_)) => return Err(error),
            Err(error) => self.results.push((request_index, Err(error))),
        }
        Ok(())
    }

    /// The results in the order of the requests.
    pub fn into_results(mut self) -> Vec<Result<Created, Error>> {
        self.results.sort_by_key(|(request_index, _)| *request_index);
        self.results.into_iter().map(|(_, result)| result).collect()
    }

    /// For a candidate whose custom code is taken, perhaps by the link of an earlier copy of its request.
    pub fn finish_with_taken_code(&mut self, candidate: &Candidate, taken_by: Option<Box<Link>>) {
        match taken_by.filter(|link| candidate.is_repeat_of(link)) {
            Some(link) => self.finish_with_existing(candidate, *link),
            None => self.results.push((candidate.request_index, Err(candidate.code_taken()))),
        }
    }

    /// For a candidate whose link exists. It is an error if that link differs from the one asked for.
    pub fn finish_with_existing(&mut self, candidate: &Candidate, existing: Link) {
        let differs_in = |field| {
            Err(Error::taken(
                "external_id",
                format_args!("the link {} has it, with another {field}.", existing.handle()),
            ))
        };
        // An imported code is in print or on web pages already, so no other code can stand in for it.
        let must_keep_code = candidate.is_imported && candidate.code_choice == CodeChoice::Custom;
        let result = if existing.url != candidate.link.url {
            differs_in("url")
        } else if must_keep_code && existing.key != candidate.link.key {
            differs_in("code or domain")
        } else {
            Ok(Created::Existing(existing))
        };
        self.results.push((candidate.request_index, result));
    }
}
