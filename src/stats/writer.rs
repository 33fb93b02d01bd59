//! Adds the journal's clicks to the stored sums, each exactly once.

use std::{convert::Infallible, sync::Arc, time::Duration};

use foldhash::HashMap;
use futures_util::{StreamExt, stream};
use tokio::time::{Instant, sleep};

use super::{
    Click, ClickBuffer, Stats, Subject,
    day::Day,
    ranking::Ranking,
    tables::{BatchId, day_key, month_key},
};
use crate::{
    model::{WorkspaceId, random_id},
    store::StoreResult,
};

const TICK: Duration = Duration::from_secs(1);
const RETRY_PAUSE: Duration = Duration::from_millis(100);
/// A record costs the same to write for one click as for a thousand, so a busy server waits.
const LONGEST_WAIT: Duration = Duration::from_secs(10);
const FEW_BYTES: usize = 32 << 10;
/// Reached only while the store takes no writes: about a million clicks.
const MAX_BYTES: usize = 96 << 20;
const RECORDS_AT_ONCE: usize = 250;
const WORKSPACES_AT_ONCE: usize = 4;

pub struct StatsWriter {
    stats: Arc<Stats>,
    click_buffer: Arc<ClickBuffer>,
    last_batch: BatchId,
    last_write: Instant,
    gathered: HashMap<WorkspaceId, Vec<Run>>,
    /// A batch stays here, unchanged, until the store has all of it.
    batches: HashMap<WorkspaceId, Batch>,
    /// Of the gathered entries and the batches.
    bytes: usize,
    reported_dropped: u64,
}

/// What one worker noted in a second, by [`place`]. Joining them would take twice the memory.
type Run = Vec<Click>;

fn place(entry: &Click) -> (u32, u64) {
    (entry.quarter.day_number(), entry.link)
}

struct Batch {
    batch_id: BatchId,
    runs: Vec<Run>,
    is_written: bool,
}

impl StatsWriter {
    pub fn new(stats: Arc<Stats>, click_buffer: Arc<ClickBuffer>) -> Self {
        Self {
            stats,
            click_buffer,
            last_batch: BatchId(random_id(), 0),
            last_write: Instant::now(),
            gathered: HashMap::default(),
            batches: HashMap::default(),
            bytes: 0,
            reported_dropped: 0,
        }
    }

    /// May be dropped at any point without losing a click.
    pub async fn keep_writing(&mut self) -> Infallible {
        loop {
            sleep(TICK).await;
            self.gather();
            let is_due = !(FEW_BYTES..MAX_BYTES / 2).contains(&self.bytes)
                || !self.batches.is_empty()
                || self.last_write.elapsed() + TICK / 2 >= LONGEST_WAIT;
            if is_due {
                self.write().await.unwrap_or_else(|error| error.report());
                self.report_dropped();
            }
        }
    }

    /// Writes what is left, trying again until that succeeds.
    pub async fn finish(&mut self) {
        while self.write().await.is_err() || !self.gathered.is_empty() {
            sleep(RETRY_PAUSE).await;
        }
    }

    /// Each workspace goes its own way, so a dead Cluster node holds up only those that it has.
    pub async fn write(&mut self) -> StoreResult<()> {
        self.last_write = Instant::now();
        self.gather();
        self.drop_written();
        for (workspace, runs) in
            self.gathered.extract_if(|workspace, _| !self.batches.contains_key(workspace)).collect::<Vec<_>>()
        {
            self.last_batch.1 += 1;
            self.batches.insert(workspace, Batch { batch_id: self.last_batch, runs, is_written: false });
        }
        let stats = &*self.stats;
        let writes = self.batches.iter_mut().map(async |(workspace, batch)| {
            stats.add(*workspace, batch).await.map(|()| batch.is_written = true)
        });
        let outcomes: Vec<_> = stream::iter(writes).buffer_unordered(WORKSPACES_AT_ONCE).collect().await;
        self.drop_written();
        outcomes.into_iter().collect()
    }

    fn gather(&mut self) {
        for pages in self.click_buffer.take() {
            self.bytes += pages.bytes;
            for (workspace, mut entries) in pages.by_workspace {
                entries.sort_unstable_by_key(place);
                entries.shrink_to_fit();
                self.gathered.entry(workspace).or_default().push(entries);
            }
        }
        self.click_buffer.set_full(self.bytes >= MAX_BYTES);
    }

    fn drop_written(&mut self) {
        for (_, batch) in self.batches.extract_if(|_, batch| batch.is_written) {
            self.bytes -= batch.runs.iter().flatten().map(Click::bytes).sum::<usize>();
        }
        self.click_buffer.set_full(self.bytes >= MAX_BYTES);
    }

    /// Once there is room again, so that an outage makes one line.
    fn report_dropped(&mut self) {
        let clicks = self.click_buffer.dropped() - self.reported_dropped;
        if clicks > 0 && self.bytes < MAX_BYTES {
            self.reported_dropped += clicks;
            log::error!(clicks; "clicks are missing from the stats, because the click buffer was full");
        }
    }
}

impl Stats {
    async fn add(&self, workspace: WorkspaceId, Batch { batch_id, runs, .. }: &Batch) -> StoreResult<()> {
        let mut parts: Vec<_> =
            runs.iter().flat_map(|run| run.chunk_by(|one, next| place(one) == place(next))).collect();
        parts.sort_by_cached_key(|part| place(&part[0]));
        let days: Vec<_> = parts.chunk_by(|one, next| place(&one[0]).0 == place(&next[0]).0).collect();
        let mut records = Vec::new();
        let mut rankings = HashMap::<_, Vec<_>>::default();
        for day in days {
            let date = day[0][0].quarter.date();
            let links = || day.chunk_by(|one, next| one[0].link == next[0].link);
            records.push((day_key(date, Subject::Workspace), day));
            records.extend(links().map(|link| (day_key(date, Subject::Link(link[0][0].link)), link)));

            let people = |parts: &[&[Click]]| {
                parts.iter().copied().flatten().filter(|entry| !entry.is_bot).count() as u64
            };
            let clicks = links().map(|link| (link[0][0].link, people(link)));
            let clicks: Vec<_> = clicks.filter(|(_, clicks)| *clicks > 0).collect();
            for key in [date.to_string(), month_key(date)] {
                rankings.entry(key).or_default().extend(&clicks);
            }
        }

        for records in records.chunks(RECORDS_AT_ONCE) {
            let keys: Vec<_> = records.iter().map(|(key, _)| key.clone()).collect();
            let add = |place: usize, day: Option<Day>| {
                let mut day = day.unwrap_or_default();
                if day.applied_batches.admit(*batch_id) {
                    day.add(records[place].1.iter().copied().flatten());
                }
                Some(day)
            };
            self.days(workspace).update_many(&keys, add).await?;
        }
        let (keys, clicks): (Vec<_>, Vec<Vec<(u64, u64)>>) = rankings.into_iter().unzip();
        let add = |place: usize, ranking: Option<Ranking>| {
            let mut ranking = ranking.unwrap_or_default();
            if ranking.applied_batches.admit(*batch_id) {
                ranking.add(clicks[place].iter().copied());
            }
            Some(ranking)
        };
        self.rankings(workspace).update_many(&keys, add).await
    }
}
