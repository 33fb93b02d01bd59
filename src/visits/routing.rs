//! Which of a link's destinations a visitor gets.

use std::cell::LazyCell;

use sha2::{Digest, Sha256};

use super::{Agent, Visitor};
use crate::{
    links::CachedLink,
    model::{Rule, Stored, Variant},
};

/// The URL of the first rule that matches, or else of a variant, with that variant. `None` is the link's own.
pub(super) fn choose<'a>(
    link: &'a CachedLink,
    visitor: &impl Visitor,
) -> Option<(&'a str, Option<&'a Variant>)> {
    let options = link.options();
    let os = LazyCell::new(|| Agent::of(visitor.user_agent()).user_agent_info.system.os());
    let country = LazyCell::new(|| visitor.country());
    let language = LazyCell::new(|| first_language(visitor.accept_language()));
    let matches = |rule: &&Stored<Rule>| {
        // A condition of a later release cannot be checked here, so it matches nobody.
        !rule.has_unknown_values()
            && (rule.os.is_none() || rule.os == *os)
            && (rule.country.is_none() || rule.country == *country)
            && rule.language.as_ref().is_none_or(|wanted| language.is_some_and(|tag| wanted.covers(tag)))
    };
    let by_rule = options.rules.iter().find(matches).map(|rule| (rule.url.as_str(), None));
    by_rule.or_else(|| variant(link, visitor).map(|variant| (variant.url.as_str(), Some(variant))))
}

/// By a hash, so that a visitor gets the same one each time and on every node, with no cookie.
fn variant<'a>(link: &'a CachedLink, visitor: &impl Visitor) -> Option<&'a Variant> {
    let variants = &link.options().variants;
    let total: u64 = variants.iter().map(|variant| u64::from(variant.weight)).sum();
    if total == 0 {
        return None;
    }
    let hash = Sha256::new()
        .chain_update(format!("{} {} ", link.target.id.0, visitor.address()))
        .chain_update(visitor.user_agent());
    let mut ticket = u64::from_be_bytes(*hash.finalize().first_chunk()?) % total;
    variants.iter().map(|variant| &**variant).find(|variant| {
        let rest = ticket.checked_sub(variant.weight.into());
        ticket = rest.unwrap_or(0);
        rest.is_none()
    })
}

/// The tag with the highest `q` in `Accept-Language`, and the earliest of those.
pub fn first_language(header: &str) -> Option<&str> {
    let choices = header.split(',').filter_map(|choice| {
        let (tag, weight) = choice.split_once(';').unwrap_or((choice, "q=1"));
        let weight: f32 = weight.split_once('=')?.1.trim().parse().ok()?;
        (weight > 0.0 && !tag.trim().is_empty()).then_some((tag.trim(), weight))
    });
    choices.reduce(|best, next| if next.1 > best.1 { next } else { best }).map(|(tag, _)| tag)
}
