//! From a request for a workspace's link to one that is ready to be stored.

use std::collections::HashMap;

use crate::{
    error::Error,
    links::{
        LinkInput, Links,
        input::within,
        unique::{Reservation, UniqueName},
    },
    model::{Code, DomainId, Host, Link, LinkKey, Origin, Revision, Workspace},
    tenants::LinkDomain,
};

pub(in crate::links) enum CodeChoice {
    Custom,
    Random(usize),
    Generated,
}

/// A link that has passed its checks and is yet to be stored.
pub(in crate::links) struct Candidate {
    /// In the call.
    pub place: usize,
    pub link: Link,
    pub code: CodeChoice,
    pub draws: usize,
    pub reuse: bool,
    pub is_imported: bool,
    pub name: Option<UniqueName>,
    /// What this round found in the way, and may replace.
    pub dead_reservation: Option<Reservation>,
    pub tombstone: Option<Revision>,
}

impl Candidate {
    /// Whether `link`, which has its code, comes from the same request or row sent before.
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

impl Links {
    /// `domains` remembers the look-ups of earlier rows.
    pub(in crate::links) async fn candidate(
        &self,
        place: usize,
        input: &LinkInput,
        workspace: &Workspace,
        root: &Origin,
        domains: &mut HashMap<Host, LinkDomain>,
    ) -> Result<Candidate, Error> {
        let host = input.parsed_domain()?.unwrap_or_else(|| root.host().clone());
        let domain = match domains.get(&host) {
            Some(domain) => domain.clone(),
            None => self.tenants.link_domain(workspace, &host, root).await?,
        };
        domains.insert(host, domain.clone());

        // A code that is not custom is drawn anew in each round.
        let drawn = || Code::generate(0, self.alphabet);
        let (code, choice) = match (input.parsed_code()?, input.code_length) {
            (Some(_), Some(_)) => return Err(Error::invalid("code_length", "cannot be sent with code")),
            (Some(code), None) if domain.id == DomainId::ROOT => {
                code.check_free_on_root().map_err(|error| Error::invalid("code", error))?;
                (code, CodeChoice::Custom)
            }
            (Some(code), None) => (code, CodeChoice::Custom),
            (None, Some(length)) => (drawn(), CodeChoice::Random(within("code_length", length, 8..=32)?)),
            (None, None) => (drawn(), CodeChoice::Generated),
        };
        let mut link = Link::new(LinkKey { domain: domain.id, code }, Some(workspace.id), String::new());
        link.details.host = domain.is_custom.then(|| domain.host.clone());
        link.details.forward_query = true;
        self.apply(input, &mut link, &domain.host, root)?;
        link.details.options.password_hash = input.password_hash().await?.flatten();

        let external = link.details.external_id.as_deref().map(UniqueName::of_external_id);
        let reuse = input.reuse == Some(true)
            && link.is_plain()
            && external.is_none()
            && matches!(choice, CodeChoice::Generated);
        let name = external.or_else(|| reuse.then(|| UniqueName::for_reuse(&link)));
        Ok(Candidate {
            place,
            link,
            code: choice,
            draws: 0,
            reuse,
            is_imported: false,
            name,
            dead_reservation: None,
            tombstone: None,
        })
    }
}
