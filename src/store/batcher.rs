//! Combines calls that arrive at about the same time into one call to the store.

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

const MAX_BATCH_SIZE: usize = 500;

/// Sends a result to the caller that waits for it.
type ResultSender<O> = oneshot::Sender<StoreResult<O>>;
/// Each thread has its own queues, because one worker may stop before the others.
type QueueKey<K> = (ThreadId, K);
type Queues<K, I, O> = Mutex<HashMap<QueueKey<K>, Vec<(I, ResultSender<O>)>>>;

/// Batches items of type `I` that have the same key `K`, and gives each caller its own output `O`.
///
/// While one batch runs, new items wait for the next. So a lone call never waits, and no call gets a
/// result that was read before the call was made.
pub struct Batcher<K, I, O> {
    queues: Arc<Queues<K, I, O>>,
}

impl<K, I, O> Default for Batcher<K, I, O> {
    fn default() -> Self {
        Self { queues: Arc::default() }
    }
}

impl<K: Clone + Eq + Hash + 'static, I: 'static, O: 'static> Batcher<K, I, O> {
    /// `run_batch` returns one output for each item, in order. The first caller's `run_batch` serves
    /// everyone in the queue. It runs in its own task, so it goes on if that caller is cancelled.
    pub async fn call<F>(
        &self,
        key: K,
        item: I,
        run_batch: impl Fn(Vec<I>) -> F + Send + 'static,
    ) -> StoreResult<O>
    where
        F: Future<Output = StoreResult<Vec<O>>> + Send + 'static,
        K: Send,
        I: Send,
        O: Send,
    {
        self.enqueue(key, item, |task| _ = tokio::spawn(task.run(run_batch))).await
    }

    /// Like [`Self::call`], for a `run_batch` that is not `Send`. It needs a `LocalSet`, which each worker has.
    pub async fn call_local<F>(
        &self,
        key: K,
        item: I,
        run_batch: impl Fn(Vec<I>) -> F + 'static,
    ) -> StoreResult<O>
    where
        F: Future<Output = StoreResult<Vec<O>>> + 'static,
    {
        self.enqueue(key, item, |task| _ = tokio::task::spawn_local(task.run(run_batch))).await
    }

    async fn enqueue(&self, key: K, item: I, spawn: impl FnOnce(BatchTask<K, I, O>)) -> StoreResult<O> {
        let (sender, receiver) = oneshot::channel();
        let new_queue = match self.queues.lock().entry((thread::current().id(), key)) {
            Entry::Occupied(queue) => {
                queue.into_mut().push((item, sender));
                None
            }
            Entry::Vacant(vacant) => Some(vacant.insert_entry(vec![(item, sender)]).key().clone()),
        };
        if new_queue.is_some() {
            spawn(BatchTask { queues: Arc::clone(&self.queues), key: new_queue });
        }
        receiver.await.map_err(|_| StoreError::new("a call to the store was interrupted"))?
    }
}

/// The task that serves one queue until it is empty.
struct BatchTask<K: Eq + Hash, I, O> {
    queues: Arc<Queues<K, I, O>>,
    /// `None` once the task has removed its queue. A later queue with the same key has another task.
    key: Option<QueueKey<K>>,
}

impl<K: Eq + Hash, I, O> BatchTask<K, I, O> {
    async fn run<F: Future<Output = StoreResult<Vec<O>>>>(mut self, run_batch: impl Fn(Vec<I>) -> F) {
        while let Some((items, senders)) = self.next_batch() {
            let batch = run_batch(items);
            match batch.await {
                Ok(outputs) => {
                    for (sender, output) in senders.into_iter().zip(outputs) {
                        _ = sender.send(Ok(output));
                    }
                }
                Err(error) => {
                    // The queued callers have waited on the same failing store, and must not wait for a
                    // second deadline.
                    let queued = self.remove_queue().into_iter().map(|(_, sender)| sender);
                    for sender in senders.into_iter().chain(queued) {
                        _ = sender.send(Err(error.clone()));
                    }
                }
            }
        }
    }

    fn next_batch(&mut self) -> Option<(Vec<I>, Vec<ResultSender<O>>)> {
        let mut queues = self.queues.lock();
        let queue = queues.get_mut(self.key.as_ref()?)?;
        queue.retain(|(_, sender)| !sender.is_closed());
        if queue.is_empty() {
            queues.remove(&self.key.take()?);
            return None;
        }
        Some(queue.drain(..queue.len().min(MAX_BATCH_SIZE)).unzip())
    }

    fn remove_queue(&mut self) -> Vec<(I, ResultSender<O>)> {
        self.key.take().and_then(|key| self.queues.lock().remove(&key)).unwrap_or_default()
    }
}

/// If the task panics, its queued callers get an error and do not wait for ever.
impl<K: Eq + Hash, I, O> Drop for BatchTask<K, I, O> {
    fn drop(&mut self) {
        self.remove_queue();
    }
}
