//! Lets calls that arrive together make one trip to the store.

use std::{
    collections::hash_map::Entry,
    hash::Hash,
    sync::Arc,
    thread::{self, ThreadId},
};

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::{StoreError, StoreResult};

const MAX_ITEMS: usize = 500;

type Caller<O> = oneshot::Sender<StoreResult<O>>;
type Queues<K, I, O> = Mutex<HashMap<(ThreadId, K), Vec<(I, Caller<O>)>>>;

/// Items with one key go together, on each thread apart, since a worker may stop before the others. While
/// a trip is under way the next gathers, so a lone call never
/// waits, and no call gets an answer that was read before it was made.
pub struct Batcher<K, I, O>(Arc<Queues<K, I, O>>);

impl<K, I, O> Default for Batcher<K, I, O> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<K: Clone + Eq + Hash + 'static, I: 'static, O: 'static> Batcher<K, I, O> {
    /// `trip` answers for each item, in order. That of whoever comes first serves all, in a task of its own,
    /// so that it goes on if its caller leaves.
    pub async fn call<F>(
        &self,
        key: K,
        item: I,
        trip: impl Fn(Vec<I>) -> F + Send + 'static,
    ) -> StoreResult<O>
    where
        F: Future<Output = StoreResult<Vec<O>>> + Send + 'static,
        K: Send,
        I: Send,
        O: Send,
    {
        self.queue(key, item, |task| _ = tokio::spawn(task.work(trip))).await
    }

    /// For a trip that cannot move between threads. It needs a `LocalSet`, which each worker has.
    pub async fn call_here<F>(&self, key: K, item: I, trip: impl Fn(Vec<I>) -> F + 'static) -> StoreResult<O>
    where
        F: Future<Output = StoreResult<Vec<O>>> + 'static,
    {
        self.queue(key, item, |task| _ = tokio::task::spawn_local(task.work(trip))).await
    }

    async fn queue(&self, key: K, item: I, spawn: impl FnOnce(BatchTask<K, I, O>)) -> StoreResult<O> {
        let (sender, answer) = oneshot::channel();
        let first = match self.0.lock().entry((thread::current().id(), key)) {
            Entry::Occupied(queue) => {
                queue.into_mut().push((item, sender));
                None
            }
            Entry::Vacant(place) => Some(place.insert_entry(vec![(item, sender)]).key().clone()),
        };
        if first.is_some() {
            spawn(BatchTask { queues: Arc::clone(&self.0), key: first });
        }
        answer.await.map_err(|_| StoreError::new("a call to the store was cut off"))?
    }
}

/// The task that serves a key's queue until it is empty.
struct BatchTask<K: Eq + Hash, I, O> {
    queues: Arc<Queues<K, I, O>>,
    key: Option<(ThreadId, K)>,
}

impl<K: Eq + Hash, I, O> BatchTask<K, I, O> {
    async fn work<F: Future<Output = StoreResult<Vec<O>>>>(mut self, trip: impl Fn(Vec<I>) -> F) {
        while let Some((items, senders)) = self.next_trip() {
            let answers = trip(items);
            match answers.await {
                Ok(answers) => {
                    senders.into_iter().zip(answers).for_each(|(sender, answer)| _ = sender.send(Ok(answer)))
                }
                Err(error) => {
                    // Those who wait have met the same failing store, and must not wait out a second deadline.
                    let waiting = self.key.take().and_then(|key| self.queues.lock().remove(&key));
                    let waiting = waiting.into_iter().flatten().map(|(_, sender)| sender);
                    senders.into_iter().chain(waiting).for_each(|sender| _ = sender.send(Err(error.clone())));
                }
            }
        }
    }

    fn next_trip(&mut self) -> Option<(Vec<I>, Vec<Caller<O>>)> {
        let mut queues = self.queues.lock();
        let queue = queues.get_mut(self.key.as_ref()?)?;
        queue.retain(|(_, caller)| !caller.is_closed());
        if queue.is_empty() {
            queues.remove(&self.key.take()?);
            return None;
        }
        Some(queue.drain(..queue.len().min(MAX_ITEMS)).unzip())
    }
}

/// After a panic, callers must not go on waiting for it.
impl<K: Eq + Hash, I, O> Drop for BatchTask<K, I, O> {
    fn drop(&mut self) {
        self.key.take().map(|key| self.queues.lock().remove(&key));
    }
}
