//! From a file's rows to a URL map.

use tokio::task::coop::consume_budget;

use super::{
    ImportOptions, ImportResult,
    MapColumn::{self, *},
    Sheet, cells,
    sheet::Row,
};
use crate::{
    error::Error,
    maps::{Draft, EntityInput, Map, MapEntry, MapError, NameSuffixes, RedirectInput},
    model::{Host, path},
};

/// The values of [`Kind`].
pub(super) const ENTITY: &str = "entity";
pub(super) const REDIRECT: &str = "redirect";
pub(super) const OLD_PATH: &str = "old path";
pub(super) const LAST_PATH: &str = "last path";

type MapRow<'a> = Row<'a, MapColumn>;

impl Map<'_> {
    /// All good rows show at once.
    pub async fn import(
        &self,
        sheet: &mut Sheet<MapColumn>,
        run: &ImportOptions<'_>,
    ) -> Result<ImportResult, Error> {
        let mut entries = Vec::new();
        let mut faults = Vec::new();
        for row in sheet.rows()? {
            let row = row?;
            match self.entry(&row) {
                Ok(entry) => entries.push((row.line(), entry)),
                Err(error) => faults.push((row.line(), error)),
            }
            consume_budget().await;
        }
        (run.progress)(faults.len() as u64);
        let reword = |error| sheet.layout.reword(error, column_of);
        entries.sort_by_key(|(_, entry)| entry.turn());
        let add_all = async |draft: &mut Draft| {
            draft.load_all_pages().await?;
            let mut outcome = ImportResult::default();
            let mut suffixes = NameSuffixes::default();
            for (line, entry) in &entries {
                match draft.add(entry, &mut suffixes).await {
                    Ok(is_new) => {
                        if let Some(example) = example(entry).filter(|_| is_new) {
                            outcome.note_example(|| (example.0.to_owned(), example.1.to_owned()));
                        }
                        outcome.count(*line, Ok(is_new))?;
                    }
                    Err(MapError::Refused(error)) => outcome.count(*line, Err(reword(error)))?,
                    Err(fault) => return Err(fault),
                }
                (run.progress)(1);
                consume_budget().await;
            }
            if run.is_dry_run {
                draft.discard();
            }
            Ok(outcome)
        };
        let mut outcome = self.change(add_all).await?;
        faults.into_iter().try_for_each(|(line, error)| outcome.count(line, Err(reword(error))))?;
        outcome.errors.sort_by_key(|error| error.line);
        Ok(outcome)
    }

    fn entry(&self, row: &MapRow) -> Result<MapEntry, Error> {
        let from = row.get(From).unwrap_or("");
        let to = row.get(To).unwrap_or("");
        if row.has(Conditions) && (row.get(Conditions).is_some() || !to.contains('/') && to.contains('=')) {
            return Err(Error::invalid("row", "has conditions, which a map's redirect cannot have"));
        }
        row.check_shape()?;
        let entity = |entity: &str, path: &str, target: &str| {
            EntityInput { entity: entity.to_owned(), path: path.to_owned(), target: target.to_owned() }
                .parse()
        };
        if row.has(RedirectType) {
            let rooted = |path: &str| match path.starts_with('/') || path.contains("://") || path.is_empty() {
                true => path.to_owned(),
                false => format!("/{path}"),
            };
            let name = [EntityType, EntityId]
                .map(|column| row.get(column).unwrap_or("custom"))
                .join("-")
                .to_lowercase();
            return match row.parse(RedirectType, status)? {
                None | Some(0) => entity(&name, &rooted(from), &rooted(to)).map(MapEntry::EntityWithSuffix),
                status => self.redirect_entry(rooted(from), &rooted(to), status),
            };
        }
        let name = row.get(Entity).unwrap_or("");
        match row.get(Kind).map(str::to_ascii_lowercase).as_deref() {
            None => self.foreign_redirect(row, from, to),
            Some(REDIRECT) => self.redirect_entry(from.to_owned(), to, row.parse(Status, status)?),
            Some(ENTITY) => entity(name, from, to).map(MapEntry::Entity),
            Some(OLD_PATH) => entity(name, from, "/").map(|old| MapEntry::OldPath(old.name, old.path)),
            Some(LAST_PATH) => entity(name, from, "/").map(|last| MapEntry::LastPath(last.name, last.path)),
            Some(_) => Err(row.refusal(Kind, "is none of entity, redirect, old path and last path")),
        }
    }

    /// Refuses what another system could do and a map cannot, rather than guess.
    fn foreign_redirect(&self, row: &MapRow, from: &str, to: &str) -> Result<MapEntry, Error> {
        let flag = |column| row.parse(column, cells::flag);
        // With no column for the code, `status` may be either.
        let state = row.get(Status).filter(|cell| cell.len() > 1).and_then(|cell| cells::flag(cell).ok());
        let is_placeholder =
            |part: &str| part.strip_prefix(':').is_some_and(|name| name.starts_with(char::is_alphabetic));
        let mut from = self.source(from)?;
        let mut to = to.to_owned();
        if flag(IsRegex)? == Some(true) {
            return Err(Error::invalid("row", "is a regex. Write it as a path, or one that ends in /*"));
        } else if flag(IsActive)?.or(state) == Some(false) {
            return Err(Error::invalid("row", "is disabled, so it is left out"));
        } else if [&from, &to.replace(":splat", "")]
            .iter()
            .any(|url| url.split(['/', '=']).any(is_placeholder))
        {
            return Err(Error::invalid("row", "has a placeholder. Only /* with :splat can be used"));
        }
        // They have no counterpart, but anything else there is a condition or a shifted cell.
        flag(KeepsQuery).and(flag(HasSubdomains))?;
        if flag(HasSubpaths)? == Some(true) {
            from = format!("{}/*", from.trim_end_matches('/'));
            if flag(KeepsSubpath)? != Some(false) {
                let (path, rest) = to.split_at(path::split(&to).0.len());
                to = format!("{}/:splat{rest}", path.trim_end_matches('/'));
            }
        }
        let given = if state.is_some() { None } else { row.parse(Status, status)? };
        self.redirect_entry(
            from,
            &to,
            given.or_else(|| status(row.get(Type)?).ok().filter(|status| *status > 300)),
        )
    }

    /// A whole URL must be on this domain, with or without `www.`.
    fn source(&self, from: &str) -> Result<String, Error> {
        let rest = from.split_once("://").filter(|_| !from.starts_with('/')).map_or(from, |(_, rest)| rest);
        let (host, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let bare = |host: &Host| host.as_str().trim_start_matches("www.").to_owned();
        match Host::parse(host) {
            Ok(host) if bare(&host) == bare(&self.host) => {
                Ok(format!("/{}", path.strip_prefix('/').unwrap_or(path)))
            }
            Ok(host) if rest != from || host.as_str().contains('.') && path.starts_with('/') => Err(
                Error::invalid("from", format_args!("is on {host}, and this is the map of {}", self.host)),
            ),
            _ => Ok(from.to_owned()),
        }
    }

    /// Other systems give a page that is gone a target too.
    fn redirect_entry(&self, from: String, to: &str, status: Option<u16>) -> Result<MapEntry, Error> {
        let to = Some(to.to_owned()).filter(|_| status != Some(410));
        self.parse_redirect(&RedirectInput { from, to, status }).map(MapEntry::Redirect)
    }
}

fn column_of(field: &str) -> Option<MapColumn> {
    match field {
        "from" | "path" => Some(From),
        "to" | "target" => Some(To),
        "status" => Some(Status),
        "entity" => Some(Entity),
        _ => None,
    }
}

fn example(entry: &MapEntry) -> Option<(&str, &str)> {
    match entry {
        MapEntry::Entity(entity) | MapEntry::EntityWithSuffix(entity) => Some((&entity.path, &entity.target)),
        MapEntry::Redirect(redirect) => Some((&redirect.from, redirect.to.as_deref().unwrap_or("410 Gone"))),
        MapEntry::OldPath(..) | MapEntry::LastPath(..) => None,
    }
}

/// Netlify's `!` forces a rule, as all of a map's are.
fn status(cell: &str) -> Result<u16, String> {
    match (cell.to_ascii_lowercase().as_str(), cells::count(cell.trim_end_matches('!'))) {
        ("permanent", _) => Ok(301),
        ("temporary", _) => Ok(302),
        (_, Ok(200)) => Err("is a rewrite, not a redirect. Make it an entity".to_owned()),
        (text, Err(_)) if text.contains('=') => {
            Err("is a condition, which a map's redirect cannot have".to_owned())
        }
        (_, number) => number
            .ok()
            .and_then(|number| number.try_into().ok())
            .ok_or("is not a status such as 301".to_owned()),
    }
}
