//! Our own files, written a page at a time.

use std::fmt::Display;

use futures_util::{
    Stream, StreamExt, TryStreamExt,
    stream::{self, LocalBoxStream},
};
use serde::Serialize;

use super::{
    LinkColumn, MapColumn, link_formats,
    link_import::tags_cell,
    map_formats,
    map_import::{ENTITY, LAST_PATH, OLD_PATH, REDIRECT},
};
use crate::{
    error::Error,
    maps::{Map, MapEntry},
    model::{Link, LinkSettings, Origin, Workspace},
    service::Service,
    support::spreadsheet::Writer,
};

/// The parts of a CSV file, each with the number of rows in it.
pub type Export = LocalBoxStream<'static, Result<(Vec<u8>, u64), Error>>;

impl Service {
    /// Oldest first, so that an import keeps their order.
    pub async fn export_links(&self, workspace: &Workspace, root: &Origin) -> Result<Export, Error> {
        let service = self.clone();
        let workspace = workspace.clone();
        let root = root.clone();
        let columns = &link_formats::ANYONE[..link_formats::EXPORTED];
        let pages = stream::iter(self.links.search.key_ranges(workspace.id).await?).then(move |range| {
            let Service { links, directory, .. } = service.clone();
            let workspace = workspace.clone();
            let root = root.clone();
            async move {
                let row = |link: &Link| {
                    let origin = directory.sites().link_origin(link, &workspace, &root);
                    let settings = link.settings();
                    columns.iter().map(|(_, column)| link_cell(link, &settings, &origin, *column)).collect()
                };
                Ok(links.search.in_key_range(workspace.id, &range).await?.iter().map(row).collect())
            }
        });
        file(columns, pages)
    }

    pub fn export_map(&self, map: &Map) -> Result<Export, Error> {
        let maps = self.maps.clone();
        let domain = map.domain;
        let columns = &map_formats::ANYONE[..map_formats::EXPORTED];
        let pages = stream::try_unfold(Some(String::new()), move |after| {
            let maps = maps.clone();
            async move {
                let Some(after) = after else { return Ok(None) };
                let (entries, next) = maps.entries_after(domain, &after).await?;
                let row = |entry| columns.iter().map(|(_, column)| map_cell(entry, *column)).collect();
                Ok(Some((entries.iter().map(row).collect(), next)))
            }
        });
        file(columns, pages)
    }
}

fn file<C>(
    columns: &[(&str, C)],
    pages: impl Stream<Item = Result<Vec<Vec<String>>, Error>> + 'static,
) -> Result<Export, Error> {
    let header = Writer::with_header(columns.iter().map(|(name, _)| name))?.into_bytes()?;
    let parts = pages.and_then(async |rows| {
        let mut part = Writer::continuing();
        rows.iter().try_for_each(|row| part.row(row))?;
        Ok((part.into_bytes()?, rows.len() as u64))
    });
    Ok(stream::iter([Ok((header, 0))]).chain(parts).boxed_local())
}

fn text(value: Option<impl Display>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

fn list(items: &[impl Serialize]) -> String {
    text((!items.is_empty()).then(|| serde_json::json!(items)))
}

fn link_cell(link: &Link, settings: &LinkSettings, origin: &Origin, column: LinkColumn) -> String {
    use LinkColumn::*;

    match column {
        ShortUrl => origin.short_url(&link.key.code),
        Code => link.key.code.to_string(),
        Url => settings.url.clone(),
        Title => text(settings.title.as_ref()),
        Tags => tags_cell(&settings.tags),
        Clicks => link.clicks.people.to_string(),
        BotClicks => link.clicks.bots.to_string(),
        CreatedAt => text(link.created_at),
        UpdatedAt => text(link.details.updated_at),
        LastClickedAt => text(link.clicks.last),
        ExternalId => text(settings.external_id.as_ref()),
        Enabled => settings.enabled.to_string(),
        RedirectStatus => settings.redirect_status.code().to_string(),
        StartsAt => text(settings.starts_at),
        ExpiresAt => text(settings.expires_at),
        MaxClicks => text(settings.max_clicks),
        PasswordHash => text(settings.password_hash.as_ref()),
        FallbackUrl => text(settings.fallback_url.as_ref()),
        ForwardQuery => settings.forward_query.to_string(),
        Variants => list(&settings.variants),
        Rules => list(&settings.rules),
        CustomUrls | Domain | Password => String::new(),
    }
}

fn map_cell(entry: &MapEntry, column: MapColumn) -> String {
    let (kind, from, to, status, entity) = match entry {
        MapEntry::Entity(one) | MapEntry::EntityWithSuffix(one) => {
            (ENTITY, &*one.path, Some(&*one.target), None, Some(&one.name))
        }
        MapEntry::Redirect(one) => (REDIRECT, &*one.from, one.to.as_deref(), Some(one.status), None),
        MapEntry::OldPath(name, path) => (OLD_PATH, &**path, None, None, Some(name)),
        MapEntry::LastPath(name, path) => (LAST_PATH, &**path, None, None, Some(name)),
    };
    match column {
        MapColumn::Kind => kind.to_owned(),
        MapColumn::From => from.to_owned(),
        MapColumn::To => text(to),
        MapColumn::Status => text(status),
        _ => text(entity),
    }
}
