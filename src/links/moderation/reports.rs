//! The public's reports of abusive links, which wait for the operator.

use std::cmp::Reverse;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Moderation;
use crate::{
    error::Error,
    model::{Link, LinkKey},
    store::{LinkRef, Table, collections::REPORTS},
    support::bulk,
};

const MAX_REPORTED_LINKS: u64 = 10_000;
const MAX_REASONS: usize = 5;
const MAX_REASON_CHARS: usize = 1000;

/// All the reports of one link.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    link: LinkRef,
    pub count: u64,
    /// The first few different reasons.
    pub reasons: Vec<String>,
    pub last_at: Timestamp,
}

impl Report {
    pub fn id(link: &Link) -> String {
        format!("{}/{}", link.key.domain.0, link.key.code)
    }
}

impl Moderation {
    pub async fn report(&self, link: &Link, reason: &str) -> Result<(), Error> {
        let reason = reason.trim().replace("\r\n", "\n").replace(|c: char| c.is_control() && c != '\n', " ");
        if !(1..=MAX_REASON_CHARS).contains(&reason.chars().count()) {
            return Err(Error::invalid(
                "reason",
                format_args!("must have 1 to {MAX_REASON_CHARS} characters"),
            ));
        }
        let is_full = self.report_table().count().await? >= MAX_REPORTED_LINKS;
        let now = self.clock.now();
        let add = |stored: Option<Report>| {
            if stored.is_none() && is_full {
                return Err(Error::Forbidden("Too many reports are waiting. Please try again later."));
            }
            let mut report =
                stored.unwrap_or(Report { link: link.into(), count: 0, reasons: Vec::new(), last_at: now });
            if report.reasons.len() < MAX_REASONS && !report.reasons.contains(&reason) {
                report.reasons.push(reason.clone());
            }
            Ok(Some(Report { count: report.count + 1, last_at: now, ..report }))
        };
        self.report_table().update(&Report::id(link), add).await.map(drop)
    }

    /// The most reported link comes first. This also removes the reports of links that were deleted with their domain.
    pub async fn reports(&self) -> Result<Vec<(Report, Link)>, Error> {
        let stored = self.report_table().all("").await?;
        let read = |keys: Vec<LinkKey>| async move { self.store.links(&keys).await };
        let mut reports = Vec::new();
        let mut removals = Vec::new();
        for ((id, report), link) in
            bulk::with_found(stored, |(_, report)| Some(report.link.key.clone()), read).await?
        {
            match link {
                Some(link) => reports.push((report, link)),
                None => removals.push((id, Some(report), None)),
            }
        }
        self.report_table().swap(removals).await?;
        reports.sort_by_key(|(report, _)| Reverse((report.count, report.last_at)));
        Ok(reports)
    }

    pub async fn dismiss_reports(&self, id: &str) -> Result<(), Error> {
        Ok(self.report_table().remove(id).await?)
    }

    fn report_table(&self) -> Table<'_, Report> {
        Table::new(&*self.store, REPORTS.single())
    }
}
