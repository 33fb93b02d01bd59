//! Adds the buffered clicks to the daily records and the rankings. Each click is counted exactly once.

use std::{convert::Infallible, sync::Arc, time::Duration};

use foldhash::HashMap;
use futures_util::{StreamExt, stream};
use tokio::time::{Instant, sleep};

use super::{
    Click, ClickBuffer, Stats, Subject,
    batch_id::BatchId,
    day::Day,
    ranking::Ranking,
    tables::{day_key, month_key},
};
use crate::{
    model::{WorkspaceId, random_id},
    store::StoreResult,
};

/// How often the writer takes the clicks from the click buffer.
const TICK: Duration = Duration::from_secs(1);
const RETRY_PAUSE: Duration = Duration::from_millis(100);
/// A busy node writes only this often, because a record costs the same to write for one click as for a
/// thousand.
const LONGEST_WAIT: Duration = Duration::from_secs(10);
/// While the buffered clicks use less memory than this, writing is cheap and the writer does not wait.
const FEW_BYTES: usize = 32 << 10;
/// The writer's memory limit, about a million clicks. It is reached only while the store accepts no writes.
const MAX_BYTES: usize = 96 << 20;
const RECORDS_PER_WRITE: usize = 250;
const MAX_CONCURRENT_WORKSPACES: usize = 4;

pub struct StatsWriter {
    stats: Arc<Stats>,
    click_buffer: Arc<ClickBuffer>,
    last_batch_id: BatchId,
    last_write: Instant,
    /// The clicks that were taken from the click buffer and are not in a batch yet.
    unbatched: HashMap<WorkspaceId, Vec<SortedClicks>>,
    /// A batch stays here, unchanged, until the store has all of it.
    batches: HashMap<WorkspaceId, Batch>,
    /// The memory that the clicks in `unbatched` and `batches` use.
    bytes: usize,
    /// How many dropped clicks have been logged.
    reported_dropped: u64,
}

/// The clicks that one worker buffered in a second, sorted by [`day_and_link`]. The lists are kept separate,
/// because joining them would take twice the memory.
type SortedClicks = Vec<Click>;

fn day_and_link(click: &Click) -> (u32, u64) {
    (click.quarter.day_number(), click.link)
}

struct Batch {
    batch_id: BatchId,
    click_lists: Vec<SortedClicks>,
    is_written: bool,
}

impl StatsWriter {
    pub fn new(stats: Arc<Stats>, click_buffer: Arc<ClickBuffer>) -> Self {
        Self {
            stats,
            click_buffer,
            last_batch_id: BatchId { writer: random_id(), number: 0 },
            last_write: Instant::now(),
            unbatched: HashMap::default(),
            batches: HashMap::default(),
            bytes: 0,
            reported_dropped: 0,
        }
    }

    /// May be dropped at any point without losing a click.
    pub async fn keep_writing(&mut self) -> Infallible {
        loop {
            sleep(TICK).await;
            self.take_buffered_clicks();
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
        while self.write().await.is_err() || !self.unbatched.is_empty() {
            sleep(RETRY_PAUSE).await;
        }
    }

    /// Writes each workspace independently, so a Cluster shard that is down delays only the workspaces that
    /// it stores.
    pub async fn write(&mut self) -> StoreResult<()> {
        self.last_write = Instant::now();
        self.take_buffered_clicks();
        self.drop_written();
        // A workspace gets a new batch only after its previous batch is written.
        let ready: Vec<_> =
            self.unbatched.extract_if(|workspace, _| !self.batches.contains_key(workspace)).collect();
        for (workspace, click_lists) in ready {
            self.last_batch_id.number += 1;
            self.batches
                .insert(workspace, Batch { batch_id: self.last_batch_id, click_lists, is_written: false });
        }
        let stats = &*self.stats;
        let writes = self.batches.iter_mut().map(async |(workspace, batch)| {
            stats.add_batch(*workspace, batch).await?;
            batch.is_written = true;
            Ok(())
        });
        let outcomes: Vec<StoreResult<()>> =
            stream::iter(writes).buffer_unordered(MAX_CONCURRENT_WORKSPACES).collect().await;
        self.drop_written();
        outcomes.into_iter().collect()
    }

    /// Moves the clicks from the click buffer to `unbatched`.
    fn take_buffered_clicks(&mut self) {
        for buffered in self.click_buffer.take() {
            self.bytes += buffered.bytes;
            for (workspace, mut clicks) in buffered.by_workspace {
                clicks.sort_unstable_by_key(day_and_link);
                clicks.shrink_to_fit();
                self.unbatched.entry(workspace).or_default().push(clicks);
            }
        }
        self.click_buffer.set_full(self.bytes >= MAX_BYTES);
    }

    fn drop_written(&mut self) {
        for (_, batch) in self.batches.extract_if(|_, batch| batch.is_written) {
            self.bytes -= batch.click_lists.iter().flatten().map(Click::bytes).sum::<usize>();
        }
        self.click_buffer.set_full(self.bytes >= MAX_BYTES);
    }

    /// Logs the dropped clicks only once there is room again, so that an outage logs one line.
    fn report_dropped(&mut self) {
        let clicks = self.click_buffer.dropped() - self.reported_dropped;
        if clicks > 0 && self.bytes < MAX_BYTES {
            self.reported_dropped += clicks;
            log::error!(clicks; "clicks are missing from the stats, because the click buffer was full");
        }
    }
}

/// Consecutive clicks from one [`SortedClicks`], all on the same link and the same UTC day.
struct ClickGroup<'a> {
    day_number: u32,
    position: u64,
    /// The slice is never empty.
    clicks: &'a [Click],
}

impl Batch {
    /// All the batch's clicks, sorted by day and then by link. One link and day may have several groups.
    fn groups(&self) -> Vec<ClickGroup<'_>> {
        let mut groups = Vec::new();
        for list in &self.click_lists {
            for clicks in list.chunk_by(|one, next| day_and_link(one) == day_and_link(next)) {
                let (day_number, position) = day_and_link(&clicks[0]);
                groups.push(ClickGroup { day_number, position, clicks });
            }
        }
        groups.sort_by_key(|group| (group.day_number, group.position));
        groups
    }
}

fn clicks_in<'a>(groups: &'a [ClickGroup<'a>]) -> impl Iterator<Item = &'a Click> + Clone {
    groups.iter().flat_map(|group| group.clicks)
}

impl Stats {
    async fn add_batch(&self, workspace: WorkspaceId, batch: &Batch) -> StoreResult<()> {
        let groups = batch.groups();
        let mut day_updates = Vec::new();
        let mut ranking_updates = HashMap::<_, Vec<_>>::default();
        for day_groups in groups.chunk_by(|one, next| one.day_number == next.day_number) {
            let date = day_groups[0].clicks[0].quarter.date();
            day_updates.push((day_key(date, Subject::Workspace), day_groups));

            let mut clicks_by_position = Vec::new();
            for link_groups in day_groups.chunk_by(|one, next| one.position == next.position) {
                let position = link_groups[0].position;
                day_updates.push((day_key(date, Subject::Link(position)), link_groups));
                let clicks_by_people = clicks_in(link_groups).filter(|click| !click.is_bot).count() as u64;
                if clicks_by_people > 0 {
                    clicks_by_position.push((position, clicks_by_people));
                }
            }
            for key in [date.to_string(), month_key(date)] {
                ranking_updates.entry(key).or_default().extend(&clicks_by_position);
            }
        }
        self.add_to_days(workspace, batch.batch_id, &day_updates).await?;
        self.add_to_rankings(workspace, batch.batch_id, ranking_updates).await
    }

    /// Each update is the key of a daily record and the clicks to add to it.
    async fn add_to_days(
        &self,
        workspace: WorkspaceId,
        batch_id: BatchId,
        updates: &[(String, &[ClickGroup<'_>])],
    ) -> StoreResult<()> {
        for updates in updates.chunks(RECORDS_PER_WRITE) {
            let (keys, groups): (Vec<_>, Vec<_>) = updates.iter().cloned().unzip();
            let add = |index: usize, day: Option<Day>| {
                let mut day = day.unwrap_or_default();
                if day.applied_batches.insert(batch_id) {
                    day.add(clicks_in(groups[index]));
                }
                Some(day)
            };
            self.days(workspace).update_many(&keys, add).await?;
        }
        Ok(())
    }

    /// `updates` has, for the key of each ranking, the links' positions and the clicks to add to them.
    async fn add_to_rankings(
        &self,
        workspace: WorkspaceId,
        batch_id: BatchId,
        updates: HashMap<String, Vec<(u64, u64)>>,
    ) -> StoreResult<()> {
        let (keys, clicks_by_position): (Vec<_>, Vec<_>) = updates.into_iter().unzip();
        let add = |index: usize, ranking: Option<Ranking>| {
            let mut ranking = ranking.unwrap_or_default();
            if ranking.applied_batches.insert(batch_id) {
                ranking.add(clicks_by_position[index].iter().copied());
            }
            Some(ranking)
        };
        self.rankings(workspace).update_many(&keys, add).await
    }
}
