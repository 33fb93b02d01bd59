//! Who may have a code.

use std::collections::BTreeSet;

use crate::{
    error::Error,
    links::Links,
    model::{DomainId, Link, LinkKey, Revision},
    store::{StoreError, StoreResult},
};

/// One draw in thousands is taken, so this many in a row means that the store is broken.
pub(in crate::links) const MAX_DRAWS: usize = 32;

pub(in crate::links) fn no_free_code() -> StoreError {
    StoreError::new("every generated code was taken")
}

pub(in crate::links) enum Vacancy {
    /// With the revision of the owner's deleted link, if that is what the key holds.
    Free(Option<Revision>),
    /// With the link that has exactly this code, if one does.
    Taken(Option<Box<Link>>),
}

impl Links {
    /// Whether each new link may have its code. `Sale` is also taken by someone else's `sale`,
    /// which answers `/Sale` now. A deleted code stays its workspace's, and a banned one nobody's.
    pub(in crate::links) async fn vacancies(&self, links: &[&Link]) -> StoreResult<Vec<Vacancy>> {
        let lower_key =
            |link: &Link| Some(LinkKey { domain: link.key.domain, code: link.key.code.lower_case()? });
        let keys: Vec<_> =
            links.iter().flat_map(|link| [link.key.clone()].into_iter().chain(lower_key(link))).collect();
        let mut found = self.store.likely_absent_links(&keys).await?.into_iter();

        let mut barred = self.barred(links).await?.into_iter();

        let vacancy = |link: &&Link| {
            let exact = found.next().flatten();
            let lower = lower_key(link).and_then(|_| found.next().flatten());
            let is_own = |other: &Link| {
                other.workspace.is_some()
                    && other.workspace == link.workspace
                    && !other.details.options.banned
            };
            let is_reserved =
                link.key.domain == DomainId::ROOT && link.key.code.check_free_on_root().is_err();
            match exact {
                holder if barred.next() == Some(true) => Vacancy::Taken(holder.map(Box::new)),
                Some(old) if is_own(&old) && old.details.options.deleted => Vacancy::Free(Some(old.revision)),
                None if !is_reserved && lower.as_ref().is_none_or(is_own) => Vacancy::Free(None),
                holder => Vacancy::Taken(holder.map(Box::new)),
            }
        };
        Ok(links.iter().map(vacancy).collect())
    }

    /// A code that is a path of its domain's URL map is taken too, since the link would hide that page.
    pub(in crate::links) async fn vacancies_beside_maps(
        &self,
        links: &[&Link],
    ) -> Result<Vec<Vacancy>, Error> {
        let mut vacancies = self.vacancies(links).await?;
        let domains: BTreeSet<_> =
            links.iter().filter(|link| link.details.host.is_some()).map(|link| link.key.domain).collect();
        for domain in domains {
            let is_free_here = |place: &usize| {
                links[*place].key.domain == domain && matches!(vacancies[*place], Vacancy::Free(_))
            };
            let places: Vec<_> = (0..links.len()).filter(is_free_here).collect();
            let paths: Vec<_> = places.iter().map(|place| format!("/{}", links[*place].key.code)).collect();
            for (place, _) in places
                .into_iter()
                .zip(self.maps.have_paths(domain, &paths).await?)
                .filter(|(_, is_had)| *is_had)
            {
                vacancies[place] = Vacancy::Taken(None);
            }
        }
        Ok(vacancies)
    }
}
