//! The server's background loops. Each is its own task, so that a slow one delays no other.

use std::{convert::Infallible, io, sync::Arc, thread};

use tokio::{
    sync::{oneshot, watch},
    task::{JoinError, JoinSet},
    time::{Instant, timeout_at},
};

use crate::{
    clicks::TotalsWriter,
    job_handler::ServiceJobs,
    migrations,
    service::{Service, feed_follower::FeedFollower},
    stats::StatsWriter,
};

pub(super) struct Background {
    tasks: JoinSet<Result<(), String>>,
    /// Set when the server stops: the time by which the buffered clicks must be written.
    stop_deadline: watch::Sender<Option<Instant>>,
}

/// Tells a task that the server stops.
struct StopSignal(watch::Receiver<Option<Instant>>);

impl StopSignal {
    /// Runs `work` until the server stops, and returns the deadline for finishing.
    async fn interrupt(mut self, work: impl Future<Output = Infallible>) -> Instant {
        tokio::select! {
            never = work => match never {},
            deadline = self.0.wait_for(Option::is_some) => deadline.ok().and_then(|deadline| *deadline).unwrap_or_else(Instant::now),
        }
    }
}

impl Background {
    pub fn start(
        service: &Service,
        mut follower: FeedFollower,
        mut totals_writer: TotalsWriter,
        mut stats_writer: StatsWriter,
        jobs: ServiceJobs,
    ) -> io::Result<Self> {
        let mut background = Self { tasks: JoinSet::new(), stop_deadline: watch::Sender::new(None) };

        let stop = background.stop_signal();
        background.tasks.spawn_local(async move {
            let deadline = stop.interrupt(totals_writer.keep_writing()).await;
            totals_writer.finish(deadline - Instant::now()).await.map_err(|error| error.to_string())
        });
        let stop = background.stop_signal();
        let store = Arc::clone(&service.store);
        background.tasks.spawn_local(async move {
            let deadline = stop.interrupt(stats_writer.keep_writing()).await;
            tokio::select! {
finished = timeout_at(deadline, stats_writer.finish()) => finished.map_err(|_| "the store did not take them"),
() = migrations::wait_for_newer_format(&*store) => Err("a newer Waypost has upgraded the store"),
}.map_err(|cause| format!("stopped with clicks missing from the stats, because {cause}"))
        });

        background.spawn_loop(async move { follower.keep_following().await });
        let cache = Arc::clone(&service.links.cache);
        background.spawn_loop(async move { cache.keep_refreshing().await });
        let maps = Arc::clone(&service.maps);
        background.spawn_loop(async move { maps.keep_writing_misses().await });
        let store = Arc::clone(&service.store);
        background.spawn_loop(async move { migrations::stop_writes_on_newer_format(&*store).await });
        background.spawn_job_thread(jobs)?;
        Ok(background)
    }

    /// Returns only if a task has ended before the server stopped, which means that it panicked.
    pub async fn wait_for_failure(&mut self) -> String {
        let cause = self.tasks.join_next().await.and_then(|ended| task_result(ended).err());
        cause.unwrap_or_else(|| "a background task ended".to_owned())
    }

    /// Stops the loops, and writes the buffered clicks until `deadline`.
    pub async fn stop(mut self, deadline: Instant) -> Result<(), String> {
        self.stop_deadline.send_replace(Some(deadline));
        let mut errors = Vec::new();
        while let Some(ended) = self.tasks.join_next().await {
            errors.extend(task_result(ended).err());
        }
        if errors.is_empty() { Ok(()) } else { Err(errors.join("; ")) }
    }

    fn stop_signal(&self) -> StopSignal {
        StopSignal(self.stop_deadline.subscribe())
    }

    fn spawn_loop(&mut self, work: impl Future<Output = Infallible> + 'static) {
        let stop = self.stop_signal();
        self.tasks.spawn_local(async move {
            stop.interrupt(work).await;
            Ok(())
        });
    }

    /// Jobs parse and rewrite many records. On this thread that would delay the click writers and the store's connections.
    fn spawn_job_thread(&mut self, jobs: ServiceJobs) -> io::Result<()> {
        let stop = self.stop_signal();
        let (report_end, ended) = oneshot::channel();
        thread::Builder::new().name("jobs".to_owned()).spawn(move || {
            let run = |runtime: actix_web::rt::Runtime| {
                _ = runtime.block_on(stop.interrupt(jobs.schedule_and_keep_running()))
            };
            _ = report_end.send(actix_web::rt::Runtime::new().map(run));
        })?;
        self.tasks.spawn_local(async {
            let result = ended.await.map_err(|_| "the thread that runs jobs panicked".to_owned())?;
            result.map_err(|error| format!("the thread that runs jobs could not start: {error}"))
        });
        Ok(())
    }
}

fn task_result(ended: Result<Result<(), String>, JoinError>) -> Result<(), String> {
    ended.map_err(|error| format!("a background task failed: {error}"))?
}
