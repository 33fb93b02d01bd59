//! The files that URL maps come in.

use MapColumn::*;

use super::{
    layout::{Bare, Column, Format},
    records::Split,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MapColumn {
    From,
    To,
    Status,
    /// It may hold a status, or anything else.
    Type,
    /// Of our export.
    Kind,
    Entity,
    /// Of Magento.
    EntityType,
    EntityId,
    RedirectType,
    /// Of WordPress Redirection.
    IsRegex,
    IsActive,
    /// Of Netlify.
    Conditions,
    /// Of Cloudflare.
    KeepsQuery,
    HasSubdomains,
    HasSubpaths,
    KeepsSubpath,
}

/// Our export has the first [`EXPORTED`] of them.
#[rustfmt::skip]
pub(super) const ANYONE: Format<MapColumn> = &[
    ("waypost_kind", Kind), ("from", From), ("to", To), ("status", Status), ("entity", Entity),
    ("old", From), ("source", From), ("old url", From), ("old path", From), ("source url", From), ("from url", From),
    ("new", To), ("target", To), ("new url", To), ("new path", To), ("target url", To), ("to url", To),
    ("destination", To), ("destination url", To),
    ("status code", Status), ("http status", Status), ("code", Status), ("redirect type", Status),
    ("type", Type), ("regex", IsRegex), ("conditions", Conditions), ("subpath matching", HasSubpaths),
    ("preserve path suffix", KeepsSubpath),
];
pub(super) const EXPORTED: usize = 5;

const SHOPIFY: Format<MapColumn> =
    &[("Redirect from", From), ("Path", From), ("Redirect to", To), ("Target", To)];
#[rustfmt::skip]
const MAGENTO: Format<MapColumn> = &[
    ("entity_type", EntityType), ("entity_id", EntityId), ("request_path", From), ("target_path", To),
    ("redirect_type", RedirectType),
];
const WORDPRESS: Format<MapColumn> = &[
    ("source", From),
    ("target", To),
    ("regex", IsRegex),
    ("code", Status),
    ("type", Type),
    ("status", IsActive),
];

const NETLIFY: Format<MapColumn> =
    &[("from", From), ("to", To), ("status", Status), ("conditions", Conditions)];
/// Anyone's file with no header is the start of this.
#[rustfmt::skip]
const CLOUDFLARE: Format<MapColumn> = &[
    ("from", From), ("to", To), ("status", Status), ("preserve_query_string", KeepsQuery),
    ("include_subdomains", HasSubdomains), ("subpath_matching", HasSubpaths), ("preserve_path_suffix", KeepsSubpath),
];

impl Column for MapColumn {
    const FORMATS: &[Format<Self>] = &[ANYONE, SHOPIFY, MAGENTO, WORDPRESS];
    const BARE: &[Bare<Self>] = &[
        Bare { split: Split::DELIMITED[0], columns: CLOUDFLARE, fits: is_redirect },
        Bare { split: Split::DELIMITED[1], columns: CLOUDFLARE, fits: is_redirect },
        Bare { split: Split::DELIMITED[2], columns: CLOUDFLARE, fits: is_redirect },
        Bare { split: Split::Words, columns: NETLIFY, fits: is_redirect },
    ];
    const REQUIRED: &[Self] = &[From, To];
    const EXPECTED: &str = "has no columns for a redirect. Its header needs from and to, and may have status. \
        With no header, each line is an old path and a new one, such as /old,/new";
}

fn is_redirect(cells: &[String]) -> bool {
    let is_source = |cell: &str| {
        cell.split('/').next().is_some_and(|start| {
            !cell.is_empty()
                && !start.contains([' ', ','])
                && (start.is_empty() || start.contains(['.', ':']))
        })
    };
    // White space before a further address means that the line is to be split there.
    let is_spaced = |cell: &String| cell.contains(['\t']) || cell.contains(" /") || cell.contains(" http");
    let is_target = |cell: &str| cell.starts_with('/') || cell.contains("://");
    match cells {
        _ if cells.iter().take(2).any(is_spaced) => false,
        [from, to, ..] if is_target(to) => is_source(from),
        // 410, and Netlify's condition on the query.
        [from, to, last, ..] => is_source(from) && (to.is_empty() && last == "410" || to.contains('=')),
        _ => false,
    }
}
