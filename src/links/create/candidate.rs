//! Turns a request for a workspace's link into a link that is ready to be stored.

use std::collections::HashMap;

use crate::{
    error::Error,
    links::{
        index::reservations::{Reservation, UniqueKey},
        input::{LinkAddress, LinkInput, apply_patch, check_range},
        write::WriteContext,
    },
    model::{Alphabet, Code, DomainId, Host, Link, LinkKey, Revision},
    support::clock::Clock,
    tenants::{LinkDomain, Tenants},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum CodeChoice {
    Custom,
    Random {
        length: usize,
    },
    /// The code is generated from the store's counter.
    Generated,
}

/// A link that has passed its checks and is not stored yet.
pub(super) struct Candidate {
    /// Which of the call's requests it answers, from 0.
    pub request_index: usize,
    pub link: Link,
    pub code_choice: CodeChoice,
    /// How many of its generated or random codes were taken.
    pub code_collisions: usize,
    pub reuse: bool,
    pub is_imported: bool,
    pub unique_key: Option<UniqueKey>,
    /// An abandoned reservation of `unique_key`, which this link's reservation will replace.
    pub abandoned_reservation: Option<Reservation>,
    /// The revision of the deleted link whose code it will take over.
    pub tombstone: Option<Revision>,
}

impl Candidate {
    /// Whether `link`, which has the same code, was made by an earlier copy of this request or row.
    pub fn is_repeat_of(&self, link: &Link) -> bool {
        let id = &link.details.external_id;
        link.workspace == self.link.workspace
            && (id.is_some() && *id == self.link.details.external_id
                || self.is_imported && link.url == self.link.url)
    }

    pub fn code_taken(&self) -> Error {
        Error::taken("code", format_args!("'{}' is taken on this domain.", self.link.key.code))
    }
}

/// Checks the requests of one call. It looks each domain up once.
pub(super) struct CandidateBuilder<'a> {
    context: &'a WriteContext<'a>,
    tenants: &'a Tenants,
    clock: &'a Clock,
    alphabet: Alphabet,
    domains: HashMap<Host, LinkDomain>,
}

impl<'a> CandidateBuilder<'a> {
    pub fn new(
        context: &'a WriteContext<'a>,
        tenants: &'a Tenants,
        clock: &'a Clock,
        alphabet: Alphabet,
    ) -> Self {
        Self { context, tenants, clock, alphabet, domains: HashMap::new() }
    }

    pub async fn build(&mut self, request_index: usize, input: &LinkInput) -> Result<Candidate, Error> {
        let WriteContext { workspace, root, .. } = self.context;
        let domain = self.domain(input).await?;
        let (code, code_choice) = self.code(input, domain.id)?;
        if input.url.is_none() {
            return Err(Error::invalid("url", "is required"));
        }
        let now = self.clock.now();
        let patch =
            input.to_patch(&LinkAddress { host: &domain.host, code: &code }, self.tenants, root, now).await?;

        let mut link = Link::new(LinkKey { domain: domain.id, code }, Some(workspace.id), String::new(), now);
        link.details.host = domain.is_custom.then_some(domain.host);
        link.details.forward_query = true;
        let link = apply_patch(link, patch)?;

        let external_id = link.details.external_id.as_deref().map(UniqueKey::for_external_id);
        let reuse = input.reuse == Some(true)
            && link.is_plain()
            && external_id.is_none()
            && code_choice == CodeChoice::Generated;
        Ok(Candidate {
            request_index,
            unique_key: external_id.or_else(|| reuse.then(|| UniqueKey::for_reuse(&link))),
            link,
            code_choice,
            code_collisions: 0,
            reuse,
            is_imported: false,
            abandoned_reservation: None,
            tombstone: None,
        })
    }

    async fn domain(&mut self, input: &LinkInput) -> Result<LinkDomain, Error> {
        let WriteContext { workspace, root, .. } = self.context;
        let host = input.parsed_domain()?.unwrap_or_else(|| root.host().clone());
        if let Some(domain) = self.domains.get(&host) {
            return Ok(domain.clone());
        }
        let domain = self.tenants.link_domain(workspace, &host, root).await?;
        self.domains.insert(host, domain.clone());
        Ok(domain)
    }

    fn code(&self, input: &LinkInput, domain: DomainId) -> Result<(Code, CodeChoice), Error> {
        // Each round replaces it with a new code.
        let placeholder = || Code::generate(0, self.alphabet);
        match (input.parsed_code()?, input.code_length) {
            (Some(_), Some(_)) => Err(Error::invalid("code_length", "cannot be sent with code")),
            (Some(code), None) => {
                if domain == DomainId::ROOT {
                    code.check_free_on_root().map_err(|error| Error::invalid("code", error))?;
                }
                Ok((code, CodeChoice::Custom))
            }
            (None, Some(length)) => Ok((
                placeholder(),
                CodeChoice::Random { length: check_range("code_length", length, 8..=32)? },
            )),
            (None, None) => Ok((placeholder(), CodeChoice::Generated)),
        }
    }
}
