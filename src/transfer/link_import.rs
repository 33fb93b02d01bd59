//! From a file's rows to links.

use std::hash::BuildHasher;

use foldhash::HashMap;
use jiff::Timestamp;
use percent_encoding::percent_decode_str;
use serde::de::DeserializeOwned;

use super::{
    ImportOptions, ImportResult,
    LinkColumn::{self, *},
    Sheet, cells,
    link_formats::ANYONE,
    sheet::Row,
};
use crate::{
    error::Error,
    links::{Created, ImportedLink, LinkInput, MAX_PASSWORDS_IN_BULK, WriteContext},
    model::{self, Host, Origin, Site},
    service::Service,
    support::json::AtMost,
};

/// Between them, the thread serves its other requests.
const ROWS_AT_ONCE: usize = 500;

type LinkRow<'a> = Row<'a, LinkColumn>;

/// Where a row's link is to be.
#[derive(Default)]
struct Address {
    host: Option<Given>,
    code: Option<Given>,
}

/// A text, and the column that gave it.
type Given = (String, LinkColumn);

/// The first line that has each code. Codes are hashed, so that a million take little room.
#[derive(Default)]
struct FirstLines(HashMap<u64, u64>);

impl Service {
    pub async fn import_links(
        &self,
        context: &WriteContext<'_>,
        sheet: &mut Sheet<LinkColumn>,
        run: &ImportOptions<'_>,
    ) -> Result<ImportResult, Error> {
        let WriteContext { workspace, root, .. } = *context;
        if let Some(host) = &run.domain {
            self.tenants.link_domain(workspace, host, root).await?;
        }
        let mut dry_run = match run.is_dry_run {
            true => Some(self.links.creator.start_dry_run(workspace).await?),
            false => None,
        };
        let mut passwords_left = if sheet.is_limited { MAX_PASSWORDS_IN_BULK } else { usize::MAX };
        let layout = sheet.layout.clone();
        let mut first_lines = FirstLines::default();
        let mut rows = sheet.rows()?.peekable();
        let mut outcome = ImportResult::default();
        while rows.peek().is_some() {
            let mut places = Vec::new();
            let mut links = Vec::new();
            for row in rows.by_ref().take(ROWS_AT_ONCE) {
                let row = row?;
                match self.links_in(&row, run, root, &mut passwords_left) {
                    Ok(found) => {
                        for (address, link) in found {
                            places.push((row.line(), address));
                            links.push(Ok(link));
                        }
                    }
                    Err(error) => {
                        places.push((row.line(), Address::default()));
                        links.push(Err(error));
                    }
                }
                (run.progress)(1);
            }
            let results = self.links.creator.import(context, links, dry_run.as_mut()).await?;
            for ((line, address), result) in places.into_iter().zip(results) {
                if let Ok(Created::New(link)) = &result {
                    outcome.note_example(|| {
                        let short_url = self
                            .directory
                            .sites()
                            .link_origin(link, workspace, root)
                            .short_url(&link.key.code);
                        (short_url, link.url.clone())
                    });
                }
                let is_new =
                    first_lines.note(line, &address, result).map(|link| matches!(link, Created::New(_)));
                let reword = |error| layout.reword(with_advice(error), |field| address.column_of(field));
                outcome.count(line, is_new.map_err(reword))?;
            }
            tokio::task::yield_now().await;
        }
        Ok(outcome)
    }

    fn links_in(
        &self,
        row: &LinkRow,
        run: &ImportOptions,
        root: &Origin,
        passwords_left: &mut usize,
    ) -> Result<Vec<(Address, ImportedLink)>, Error> {
        row.check_shape()?;
        let mut link = imported(row, self.clock.now())?;
        if link.input.password.is_some() {
            *passwords_left = passwords_left.checked_sub(1).ok_or_else(|| {
                Error::invalid(
                    "password",
                    format_args!("an upload may set {MAX_PASSWORDS_IN_BULK}. Import this row again"),
                )
            })?;
        }
        let mut links: Vec<(Address, ImportedLink)> = Vec::new();
        for mut address in addresses(row)? {
            address.host.take_if(|(host, _)| run.domain.is_some() || self.is_root(host, root));
            let text = |given: &Option<Given>| given.as_ref().map(|(text, _)| text.clone());
            link.input.code = text(&address.code);
            link.input.domain = run.domain.as_ref().map(Host::to_string).or(text(&address.host));
            let is_here = |(_, other): &(_, ImportedLink)| {
                other.input.code == link.input.code && other.input.domain == link.input.domain
            };
            if !links.iter().any(is_here) {
                links.push((address, link.clone()));
                // With the same id, the row's next link would be taken for this one.
                (link.clicks, link.input.external_id) = (model::Clicks::default(), None);
            }
        }
        Ok(links)
    }

    /// With no `BASE_URL`, an export names the root as it was asked for.
    fn is_root(&self, host: &str, root: &Origin) -> bool {
        Host::parse(host).is_ok_and(|host| match self.directory.known_site(host.as_str()) {
            Some(site) => matches!(site, Site::Root | Site::Alias | Site::Www),
            None => host.is_loopback() && root.host().is_loopback(),
        })
    }
}

impl FirstLines {
    /// Notes a code that is in, and says so if that is why another row cannot have it.
    fn note(
        &mut self,
        line: u64,
        address: &Address,
        result: Result<Created, Error>,
    ) -> Result<Created, Error> {
        let Some(Ok(code)) = address.code.as_ref().map(|(code, _)| model::Code::parse(code)) else {
            return result;
        };
        let host = address.host.as_ref().and_then(|(host, _)| Host::parse(host).ok());
        let key = self.0.hasher().hash_one((host, &code));
        match (&result, self.0.get(&key)) {
            (Ok(_), None) => _ = self.0.insert(key, line),
            (Err(Error::Taken { field: "code", .. }), Some(first)) => {
                let reason =
                    format_args!("'{code}' is in the file twice. Line {first} has it, with another URL.");
                return Err(Error::taken("code", reason));
            }
            _ => {}
        }
        result
    }
}

fn with_advice(error: Error) -> Error {
    match error {
        Error::Invalid { field, reason } if field == "domain" => Error::invalid(
            field,
            format_args!("{reason}. Add and verify it, or choose one domain for all the links"),
        ),
        error => error,
    }
}

/// All but its address.
fn imported(row: &LinkRow, now: Timestamp) -> Result<ImportedLink, Error> {
    // Only in our own export can a title be the word NULL.
    let cell = |column| if row.has(Variants) { row.get(column) } else { row.unless_null(column) };
    let text = |column| cell(column).map(|text| Some(text.to_owned()));
    let time = |column| row.parse(column, cells::time);
    let count = |column| row.parse(column, cells::count);
    let status = |cell: &str| Ok(u16::try_from(cells::count(cell)?).unwrap_or(0).try_into()?);
    let input = LinkInput {
        url: text(Url),
        reuse: Some(true),
        external_id: text(ExternalId),
        title: text(Title),
        tags: cell(Tags).map(|cell| AtMost::new("tags", tags(cell))).transpose()?.map(Some),
        enabled: row.parse(Enabled, cells::flag)?.map(Some),
        redirect_status: row.parse(RedirectStatus, status)?.map(Some),
        starts_at: time(StartsAt)?.map(|time| Some(time.to_string())),
        expires_at: time(ExpiresAt)?.map(|time| Some(time.to_string())),
        max_clicks: count(MaxClicks)?.map(Some),
        password: text(Password),
        fallback_url: text(FallbackUrl),
        forward_query: row.parse(ForwardQuery, cells::flag)?.map(Some),
        variants: row.parse(Variants, list)?.map(Some),
        rules: row.parse(Rules, list)?.map(Some),
        ..LinkInput::default()
    };
    Ok(ImportedLink {
        input,
        created_at: row.parse(CreatedAt, |cell| cells::past_time(cell, now))?,
        updated_at: time(UpdatedAt)?,
        clicks: model::Clicks {
            people: count(Clicks)?.unwrap_or(0),
            bots: count(BotClicks)?.unwrap_or(0),
            last: time(LastClickedAt)?,
        },
        password_hash: text(PasswordHash).flatten(),
    })
}

fn list<T: DeserializeOwned>(cell: &str) -> Result<T, String> {
    serde_json::from_str(cell)
        .map_err(|error| format!("is not a list as the API takes it: {:.200}", error.to_string()))
}

/// Undoes [`tags_cell`]. Where there is a pipe, as from Shlink, a comma is part of a tag.
fn tags(cell: &str) -> Vec<String> {
    let separator = ['|', ',', ';'].into_iter().find(|separator| cell.contains(*separator)).unwrap_or(',');
    let split =
        || cell.split(separator).map(str::trim).filter(|tag| !tag.is_empty()).map(Into::into).collect();
    list(cell).unwrap_or_else(|_| split())
}

pub(super) fn tags_cell(all: &[String]) -> String {
    let joined = all.join(", ");
    if tags(&joined) == all { joined } else { serde_json::json!(all).to_string() }
}

fn addresses(row: &LinkRow) -> Result<Vec<Address>, Error> {
    let mut main = row.get(ShortUrl).map(|url| Address::of(url, ShortUrl)).unwrap_or_default();
    match (row.get(Code).map(code_in), &main.code) {
        (Some(code), Some((path, _))) if is_spoiled(&code, path) => {
            return Err(row.refusal(Code, "is not the code in the short URL. Empty the one that is wrong"));
        }
        (Some(code), _) => main.code = Some((code, Code)),
        (None, None) if main.host.is_some() => {
            return Err(row.refusal(ShortUrl, "has no code. For the bare domain, set its root URL"));
        }
        (None, _) => {}
    }
    // Shlink has a word for its own host.
    let domain = row.get(Domain).filter(|domain| *domain != "DEFAULT");
    let host = main.host.take().or_else(|| {
        domain.map(|domain| Address::of(domain, Domain).host.unwrap_or((domain.to_owned(), Domain)))
    });
    let custom =
        row.get(CustomUrls).unwrap_or("").split([',', ';', '|', ' ', '\n']).filter(|url| !url.is_empty());
    let mut all: Vec<_> =
        custom.map(|url| Address::of(url, CustomUrls)).filter(|address| address.code.is_some()).collect();
    if all.is_empty() || main.code.is_some() {
        all.push(main);
    }
    Ok(all
        .into_iter()
        .map(|Address { host: own, code }| Address { host: own.or(host.clone()), code })
        .collect())
}

/// A spreadsheet turns 007 into 7, mar1 into Mar-01 and true into TRUE, and leaves the short URL alone.
fn is_spoiled(code: &str, path: &str) -> bool {
    let is_its_end = path.strip_suffix(code).is_some_and(|start| start.is_empty() || start.ends_with('/'));
    let is_number_or_date =
        matches!(code.as_bytes(), [b'0'..=b'9', ..] | [_, _, _, b'-', b'0'..=b'9', b'0'..=b'9']);
    !is_its_end && (is_number_or_date || code.eq_ignore_ascii_case(path))
}

fn code_in(path: &str) -> String {
    percent_decode_str(path.trim_matches('/')).decode_utf8_lossy().into_owned()
}

impl Address {
    /// A short URL with or without its scheme, or just its path.
    fn of(url: &str, column: LinkColumn) -> Self {
        let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
        let (host, path) = match rest.split_once('/').unwrap_or((rest, "")) {
            (host, path) if rest != url || host.contains(['.', ':']) => {
                (Some((host.to_owned(), column)), path)
            }
            _ => (None, rest),
        };
        let code = code_in(model::path::split(path).0);
        Self { host, code: (!code.is_empty()).then_some((code, column)) }
    }

    /// Where this field of the link came from.
    fn column_of(&self, field: &str) -> Option<LinkColumn> {
        match field {
            "code" => Some(self.code.as_ref()?.1),
            "domain" => Some(self.host.as_ref()?.1),
            _ => ANYONE.iter().find(|(name, _)| *name == field).map(|(_, column)| *column),
        }
    }
}
