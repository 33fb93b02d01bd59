//! Exports links and URL maps as CSV. A file is streamed, so only one page of rows is in memory.

use std::fmt::Display;

use futures_util::{
    Stream, StreamExt, TryStreamExt,
    stream::{self, LocalBoxStream},
};
use serde::Serialize;

use super::{
    cells,
    link_formats::{self, LinkColumn},
    map_formats::{self, MapColumn, kind},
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
    /// The oldest link comes first, so that an import keeps the order of the links.
    pub async fn export_links(&self, workspace: &Workspace, root: &Origin) -> Result<Export, Error> {
        let service = self.clone();
        let workspace = workspace.clone();
        let root = root.clone();
        let columns = &link_formats::GENERIC[..link_formats::EXPORTED_COLUMNS];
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
        csv_stream(columns, pages)
    }

    pub fn export_map(&self, map: &Map) -> Result<Export, Error> {
        let maps = self.maps.clone();
        let domain = map.domain;
        let columns = &map_formats::GENERIC[..map_formats::EXPORTED_COLUMNS];
        let pages = stream::try_unfold(Some(String::new()), move |after| {
            let maps = maps.clone();
            async move {
                let Some(after) = after else { return Ok(None) };
                let (entries, next) = maps.entries_after(domain, &after).await?;
                let row = |entry| columns.iter().map(|(_, column)| map_cell(entry, *column)).collect();
                Ok(Some((entries.iter().map(row).collect(), next)))
            }
        });
        csv_stream(columns, pages)
    }
}

fn csv_stream<C>(
    columns: &[(&str, C)],
    pages: impl Stream<Item = Result<Vec<Vec<String>>, Error>> + 'static,
) -> Result<Export, Error> {
    let header = Writer::with_header(columns.iter().map(|(name, _)| name))?.into_bytes()?;
    let parts = pages.and_then(async |rows| {
        let mut part = Writer::without_header();
        for row in &rows {
            part.row(row)?;
        }
        Ok((part.into_bytes()?, rows.len() as u64))
    });
    Ok(stream::iter([Ok((header, 0))]).chain(parts).boxed_local())
}

fn or_empty(value: Option<impl Display>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

fn json_or_empty(items: &[impl Serialize]) -> String {
    or_empty((!items.is_empty()).then(|| serde_json::json!(items)))
}

fn link_cell(link: &Link, settings: &LinkSettings, origin: &Origin, column: LinkColumn) -> String {
    use LinkColumn::*;

    match column {
        ShortUrl => origin.short_url(&link.key.code),
        Code => link.key.code.to_string(),
        Url => settings.url.clone(),
        Title => or_empty(settings.title.as_ref()),
        Tags => cells::format_tags(&settings.tags),
        Clicks => link.clicks.people.to_string(),
        BotClicks => link.clicks.bots.to_string(),
        CreatedAt => or_empty(link.created_at),
        UpdatedAt => or_empty(link.details.updated_at),
        LastClickedAt => or_empty(link.clicks.last),
        ExternalId => or_empty(settings.external_id.as_ref()),
        Enabled => settings.enabled.to_string(),
        RedirectStatus => settings.redirect_status.code().to_string(),
        StartsAt => or_empty(settings.starts_at),
        ExpiresAt => or_empty(settings.expires_at),
        MaxClicks => or_empty(settings.max_clicks),
        PasswordHash => or_empty(settings.password.as_ref()),
        FallbackUrl => or_empty(settings.fallback_url.as_ref()),
        ForwardQuery => settings.forward_query.to_string(),
        Variants => json_or_empty(&settings.variants),
        Rules => json_or_empty(&settings.rules),
        // These columns are only imported.
        CustomUrls | Domain | Password => String::new(),
    }
}

fn map_cell(entry: &MapEntry, column: MapColumn) -> String {
    use MapColumn::{Entity, From, Kind, Status, To};

    match entry {
        MapEntry::Entity(entity) | MapEntry::EntityWithSuffix(entity) => match column {
            Kind => kind::ENTITY.to_owned(),
            From => entity.path.to_string(),
            To => entity.target.to_string(),
            Entity => entity.name.to_string(),
            _ => String::new(),
        },
        MapEntry::Redirect(redirect) => match column {
            Kind => kind::REDIRECT.to_owned(),
            From => redirect.from.clone(),
            To => or_empty(redirect.to.as_ref()),
            Status => redirect.status.to_string(),
            _ => String::new(),
        },
        MapEntry::OldPath { entity, path } | MapEntry::LastPath { entity, path } => match column {
            Kind if matches!(entry, MapEntry::OldPath { .. }) => kind::OLD_PATH.to_owned(),
            Kind => kind::LAST_PATH.to_owned(),
            From => path.to_string(),
            Entity => entity.to_string(),
            _ => String::new(),
        },
    }
}
