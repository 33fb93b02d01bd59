//! What the public says about links, for the operator to act on.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    error::Error,
    links::Links,
    model::{Link, now},
    store::{Collection, LinkRef, Table},
};

const MAX_REPORTED_LINKS: u64 = 10_000;
const MAX_REASONS: usize = 5;
const MAX_REASON_CHARS: usize = 1000;

/// All the reports of one link.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    link: LinkRef,
    pub count: u64,
    /// The first few different ones.
    pub reasons: Vec<String>,
    pub last_at: Timestamp,
}

impl Report {
    pub fn id(link: &Link) -> String {
        format!("{}/{}", link.key.domain.0, link.key.code)
    }
}

impl Links {
    fn report_list(&self) -> Table<'_, Report> {
        Table::new(&*self.store, Collection::plain("reports"))
    }

    pub async fn report(&self, link: &Link, reason: &str) -> Result<(), Error> {
        let reason = reason.trim().replace("\r\n", "\n").replace(|c: char| c.is_control() && c != '\n', " ");
        if !(1..=MAX_REASON_CHARS).contains(&reason.chars().count()) {
            return Err(Error::invalid(
                "reason",
                format_args!("must have 1 to {MAX_REASON_CHARS} characters"),
            ));
        }
        let is_full = self.report_list().count().await? >= MAX_REPORTED_LINKS;
        let add = |found: Option<Report>| {
            let mut report = match found {
                None if is_full => {
                    return Err(Error::Forbidden("Too many reports are waiting. Please try again later."));
                }
                found => found.unwrap_or(Report {
                    link: link.into(),
                    count: 0,
                    reasons: Vec::new(),
                    last_at: now(),
                }),
            };
            if report.reasons.len() < MAX_REASONS && !report.reasons.contains(&reason) {
                report.reasons.push(reason.clone());
            }
            Ok(Some(Report { count: report.count + 1, last_at: now(), ..report }))
        };
        self.report_list().update(&Report::id(link), add).await.map(drop)
    }

    /// The most reported first. Those whose link went with its domain are dropped.
    pub async fn reports(&self) -> Result<Vec<(Report, Link)>, Error> {
        let mut reports = Vec::new();
        let mut gone = Vec::new();
        let all = self.report_list().all("").await?;
        let links = self
            .store
            .links(&all.iter().map(|(_, report)| report.link.key.clone()).collect::<Vec<_>>())
            .await?;
        for ((key, report), link) in all.into_iter().zip(links) {
            match link {
                Some(link) => reports.push((report, link)),
                None => gone.push((key, Some(report), None)),
            }
        }
        self.report_list().swap(gone).await?;
        reports.sort_by_key(|(report, _)| std::cmp::Reverse((report.count, report.last_at)));
        Ok(reports)
    }

    pub async fn dismiss_reports(&self, id: &str) -> Result<(), Error> {
        Ok(self.report_list().remove(id).await?)
    }
}
