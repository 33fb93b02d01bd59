mod api;
mod bounds;
mod periods;
mod software;

use std::{net::Ipv4Addr, sync::Arc};

use jiff::Timestamp;
use waypost::{
    model::WorkspaceId,
    stats::{
        Entry, Journal, Period, Quarter, Report, Stats, StatsWriter, Subject, VisitorHash, WorkerJournal,
    },
    store::RecordStore,
    visits::Agent,
};

/// The stats with no server around them, so that a test chooses the time of each click.
pub struct Recorder {
    stats: Arc<Stats>,
    workspace: WorkspaceId,
    journal: WorkerJournal,
    writer: StatsWriter,
}

impl Recorder {
    pub fn new(store: Arc<dyn RecordStore>, workspace: WorkspaceId) -> Self {
        let (stats, journal) = (Arc::new(Stats::new(store)), Arc::new(Journal::default()));
        Self {
            workspace,
            journal: journal.add_worker(),
            writer: StatsWriter::new(Arc::clone(&stats), journal),
            stats,
        }
    }

    fn add(&self, entries: impl IntoIterator<Item = Entry>) {
        entries.into_iter().for_each(|entry| self.journal.add(self.workspace, entry));
    }

    pub async fn record(&mut self, entries: impl IntoIterator<Item = Entry>) {
        self.add(entries);
        self.writer.write().await.unwrap();
    }

    async fn report(&self, subject: Subject, query: &str) -> Report {
        self.stats.report(self.workspace, subject, &period(query)).await.unwrap()
    }
}

const NOW: &str = "2030-12-31T12:00Z";

fn time(text: &str) -> Timestamp {
    text.parse().unwrap()
}

fn period(query: &str) -> Period {
    Period::parse(&serde_urlencoded::from_str(query).unwrap(), time(NOW)).unwrap()
}

pub fn click(link: u64, time: Timestamp, visitor: u32) -> Entry {
    Entry {
        link,
        quarter: Quarter::of(time),
        is_bot: false,
        visitor: VisitorHash::of(Ipv4Addr::from_bits(visitor).into(), 0),
        software: Agent::of(software::CHROME.as_bytes()).software,
        country: None,
        referrer: None,
        is_scan: false,
        variant: None,
    }
}
