//! Decides whether a new link may have its code.

use std::collections::BTreeMap;

use crate::{
    error::Error,
    links::moderation::ban_list,
    maps::Maps,
    model::{DomainId, Link, LinkKey, Revision},
    store::{Store, StoreError, StoreResult},
    support::bulk,
};

/// One generated code in thousands is taken, so this many in a row means that the store is broken.
pub(super) const MAX_CODE_COLLISIONS: usize = 32;

pub(super) fn no_free_code() -> StoreError {
    StoreError::new("every generated code was taken")
}

pub(super) enum CodeAvailability {
    /// `tombstone` is the revision of the workspace's own deleted link with this code.
    Free { tombstone: Option<Revision> },
    /// `by` is the link that has exactly this code, if that is why it is taken.
    Taken { by: Option<Box<Link>> },
}

/// Pairs each item with the availability of its link's code.
pub(super) async fn with_availability<T>(
    store: &dyn Store,
    items: Vec<T>,
    link_of: impl Fn(&T) -> &Link,
) -> StoreResult<Vec<(T, CodeAvailability)>> {
    // Both spellings of each code are read in one call.
    let keys = items.iter().map(&link_of).flat_map(|link| [Some(link.key.clone()), lower_case_key(link)]);
    let keys: Vec<_> = keys.flatten().collect();
    let existing = store.likely_absent_links(&keys).await?.into_iter().flatten();
    let existing: BTreeMap<_, _> = existing.map(|link| (link.key.clone(), link)).collect();

    let with_bans = ban_list::with_bans_on_custom_domains(store, items, &link_of).await?;
    let with_availability = |(item, is_banned): (T, bool)| {
        let availability = availability(link_of(&item), is_banned, &existing);
        (item, availability)
    };
    Ok(with_bans.into_iter().map(with_availability).collect())
}

/// Like [`with_availability`]. A code that is a path in its domain's URL map is taken too, because the link
/// would hide that page.
pub(super) async fn with_availability_in_maps<T>(
    store: &dyn Store,
    maps: &Maps,
    items: Vec<T>,
    link_of: impl Fn(&T) -> &Link,
) -> Result<Vec<(T, CodeAvailability)>, Error> {
    let mut pairs = with_availability(store, items, &link_of).await?;
    let mut by_domain = BTreeMap::<DomainId, Vec<_>>::new();
    for (item, availability) in &mut pairs {
        let link = link_of(item);
        if link.details.host.is_some() && matches!(availability, CodeAvailability::Free { .. }) {
            by_domain.entry(link.key.domain).or_default().push((format!("/{}", link.key.code), availability));
        }
    }
    for (domain, free_paths) in by_domain {
        let look_up = |paths: Vec<String>| async move { maps.paths_in_use(domain, &paths).await };
        for ((_, availability), is_in_map) in
            bulk::with_results(free_paths, |(path, _)| Some(path.clone()), look_up).await?
        {
            if is_in_map == Some(true) {
                *availability = CodeAvailability::Taken { by: None };
            }
        }
    }
    Ok(pairs)
}

/// A deleted link's code is free for its own workspace only, and a banned code for nobody. `Sale` is taken
/// while another workspace has `sale`, because that link answers visits to `/Sale`.
fn availability(new: &Link, is_banned: bool, existing: &BTreeMap<LinkKey, Link>) -> CodeAvailability {
    let is_own = |other: &Link| {
        other.workspace.is_some() && other.workspace == new.workspace && !other.details.options.banned
    };
    let is_reserved = new.key.domain == DomainId::ROOT && new.key.code.check_free_on_root().is_err();
    let lower_case_link = lower_case_key(new).and_then(|key| existing.get(&key));
    match existing.get(&new.key) {
        Some(old) if !is_banned && is_own(old) && old.details.options.deleted => {
            CodeAvailability::Free { tombstone: Some(old.revision) }
        }
        None if !is_banned && !is_reserved && lower_case_link.is_none_or(is_own) => {
            CodeAvailability::Free { tombstone: None }
        }
        other => CodeAvailability::Taken { by: other.cloned().map(Box::new) },
    }
}

/// `None` if the code is in lower case already.
fn lower_case_key(link: &Link) -> Option<LinkKey> {
    Some(LinkKey { domain: link.key.domain, code: link.key.code.lower_case()? })
}
