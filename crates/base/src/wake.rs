//! Wake-ups between the tasks of one process. They only save waiting: the database stays the truth.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::mpsc;

type Topics<K, M> = Arc<Mutex<HashMap<K, Vec<mpsc::UnboundedSender<M>>>>>;

/// Passes messages to whoever listens on a topic at that moment. A topic with no listener costs nothing.
pub struct Hub<K, M> {
    topics: Topics<K, M>,
}

pub struct Listener<K: Hash + Eq, M> {
    topics: Topics<K, M>,
    topic: K,
    messages: mpsc::UnboundedReceiver<M>,
}

impl<K: Hash + Eq + Clone, M: Clone> Hub<K, M> {
    pub fn listen(&self, topic: &K) -> Listener<K, M> {
        let (sender, messages) = mpsc::unbounded_channel();
        self.topics.lock().entry(topic.clone()).or_default().push(sender);
        Listener { topics: self.topics.clone(), topic: topic.clone(), messages }
    }

    /// Makes the message only if someone listens.
    pub fn tell(&self, topic: &K, message: impl FnOnce() -> M) {
        let topics = self.topics.lock();
        let Some((last, others)) = topics.get(topic).and_then(|listeners| listeners.split_last()) else { return };
        let message = message();
        for listener in others {
            let _ = listener.send(message.clone());
        }
        let _ = last.send(message);
    }
}

impl<K, M> Default for Hub<K, M> {
    fn default() -> Self {
        Self { topics: Arc::default() }
    }
}

impl<K, M> Clone for Hub<K, M> {
    fn clone(&self) -> Self {
        Self { topics: self.topics.clone() }
    }
}

impl<K: Hash + Eq, M> Listener<K, M> {
    pub async fn next(&mut self) -> M {
        match self.messages.recv().await {
            Some(message) => message,
            None => std::future::pending().await,
        }
    }

    /// A message that has already arrived.
    pub fn ready(&mut self) -> Option<M> {
        self.messages.try_recv().ok()
    }
}

impl<K: Hash + Eq, M> Drop for Listener<K, M> {
    fn drop(&mut self) {
        self.messages.close();
        let mut topics = self.topics.lock();
        if let Some(listeners) = topics.get_mut(&self.topic) {
            listeners.retain(|listener| !listener.is_closed());
            if listeners.is_empty() {
                topics.remove(&self.topic);
            }
        }
    }
}
