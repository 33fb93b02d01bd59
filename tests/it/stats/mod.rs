mod api;
mod bounds;
mod periods;

use std::{net::Ipv4Addr, sync::Arc};

use jiff::Timestamp;
use waypost::{
    model::WorkspaceId,
    stats::{
        Click, ClickBuffer, Period, Quarter, Report, Stats, StatsWriter, Subject, VisitorHash,
        WorkerClickBuffer,
    },
    store::RecordStore,
    visits::ParsedUserAgent,
};

use crate::support::user_agents::CHROME;

/// Records clicks without a server, so that a test can choose the time of each click.
pub struct Recorder {
    stats: Arc<Stats>,
    workspace: WorkspaceId,
    click_buffer: WorkerClickBuffer,
    writer: StatsWriter,
}

impl Recorder {
    pub fn new(store: Arc<dyn RecordStore>, workspace: WorkspaceId) -> Self {
        let stats = Arc::new(Stats::new(store));
        let click_buffer = Arc::new(ClickBuffer::default());
        Self {
            workspace,
            click_buffer: click_buffer.add_worker(),
            writer: StatsWriter::new(Arc::clone(&stats), click_buffer),
            stats,
        }
    }

    fn add(&self, clicks: impl IntoIterator<Item = Click>) {
        clicks.into_iter().for_each(|click| self.click_buffer.add(self.workspace, click));
    }

    pub async fn record(&mut self, clicks: impl IntoIterator<Item = Click>) {
        self.add(clicks);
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

pub fn click(link: u64, time: Timestamp, visitor: u32) -> Click {
    Click {
        link,
        quarter: Quarter::of(time),
        is_bot: false,
        visitor: VisitorHash::of(Ipv4Addr::from_bits(visitor).into(), 0),
        user_agent_info: ParsedUserAgent::of(CHROME.as_bytes()).user_agent_info,
        country: None,
        referrer: None,
        is_qr_scan: false,
        variant: None,
    }
}
