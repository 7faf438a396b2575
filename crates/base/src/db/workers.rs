//! Which of the database's threads does whose work next.

use std::thread::{self, Thread, ThreadId};

use parking_lot::{Mutex, MutexGuard};

use crate::lanes::{Lane, Lanes};

pub struct Workers<T>(Mutex<State<T>>);

struct State<T> {
    waiting: Lanes<T>,
    /// The lane of each item that a thread has.
    served: Vec<Lane>,
    /// The most threads that one lane may have.
    share: usize,
    /// The last is woken first. It has its statements prepared and its pages at hand, and the others may never be needed.
    idle: Vec<Thread>,
    /// Until it is up, no other is woken: it may find nothing left.
    waking: Option<ThreadId>,
    idle_express: Option<Thread>,
    /// Set aside, or a busy thread would take it before the express one is awake.
    for_express: Option<(Lane, T)>,
    is_closed: bool,
}

impl<T> Default for Workers<T> {
    fn default() -> Self {
        Self(Mutex::new(State {
            waiting: Lanes::default(),
            served: Vec::new(),
            share: usize::MAX,
            idle: Vec::new(),
            waking: None,
            idle_express: None,
            for_express: None,
            is_closed: false,
        }))
    }
}

impl<T> Workers<T> {
    pub fn push(&self, lane: Lane, item: T) {
        let mut state = self.0.lock();
        state.waiting.push(lane, item);
        wake_one(state);
    }

    pub fn join(&self) -> Worker<'_, T> {
        Worker { workers: self, is_express: false, serving: None }
    }

    /// Keeps a lane from having all the threads, which could all be at its slow queries, or wait for one of its locks.
    pub fn spare_one_of(&self, threads: usize) {
        self.0.lock().share = (threads - 1).max(1);
    }

    /// For one of several threads. It serves only an account that no other thread is serving, and has the first pick
    /// of those. So an account with little to do finds a free connection, with its statements prepared.
    pub fn join_as_express(&self) -> Worker<'_, T> {
        Worker { workers: self, is_express: true, serving: None }
    }

    /// For a sole worker, to do along with what it has.
    pub fn ready(&self) -> Option<T> {
        self.0.lock().waiting.pop(|_| true).map(|(_, item)| item)
    }

    pub fn close(&self) {
        let mut state = self.0.lock();
        state.is_closed = true;
        state.idle.iter().chain(&state.idle_express).for_each(Thread::unpark);
    }
}

impl<T> State<T> {
    fn take(&mut self, is_express: bool) -> Option<(Lane, T)> {
        let (lane, item) = self.waiting.pop(|lane| match count(&self.served, lane) {
            threads if is_express => threads == 0 && lane.is_some(),
            threads => threads < self.share,
        })?;
        self.served.push(lane.clone());
        Some((lane, item))
    }
}

fn count(served: &[Lane], lane: &Lane) -> usize {
    served.iter().filter(|other| *other == lane).count()
}

/// If there is something that an idle thread may take. That one wakes the next in turn.
fn wake_one<T>(mut state: MutexGuard<State<T>>) {
    let woken = if state.idle_express.is_some()
        && let Some(taken) = state.take(true)
    {
        state.for_express = Some(taken);
        state.idle_express.take()
    } else if state.waking.is_none() && state.waiting.any(|lane| count(&state.served, lane) < state.share) {
        state.idle.pop().inspect(|thread| state.waking = Some(thread.id()))
    } else {
        None
    };
    drop(state);
    woken.iter().for_each(Thread::unpark);
}

/// One thread's items. It waits for each, and ends once the queue is closed and has nothing left for it.
pub struct Worker<'a, T> {
    workers: &'a Workers<T>,
    is_express: bool,
    serving: Option<Lane>,
}

impl<T> Iterator for Worker<'_, T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        let me = thread::current();
        loop {
            let mut state = self.workers.0.lock();
            if let Some(place) = self.serving.take().and_then(|done| state.served.iter().position(|it| *it == done)) {
                state.served.swap_remove(place);
            }
            // A thread can wake for no reason, so it may still be listed as idle.
            let taken = if self.is_express {
                state.idle_express = None;
                state.for_express.take().or_else(|| state.take(true))
            } else {
                state.idle.retain(|idle| idle.id() != me.id());
                state.waking.take_if(|waking| *waking == me.id());
                state.take(false)
            };
            match taken {
                Some((lane, item)) => {
                    self.serving = Some(lane);
                    wake_one(state);
                    return Some(item);
                }
                None if state.is_closed => return None,
                None if self.is_express => state.idle_express = Some(me.clone()),
                None => state.idle.push(me.clone()),
            }
            wake_one(state);
            thread::park();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn closed_with(items: &[&'static str]) -> Workers<&'static str> {
        let workers = Workers::default();
        items.iter().for_each(|item| workers.push(Some(item[..1].into()), *item));
        // So that a worker with nothing to take ends, and does not wait.
        workers.close();
        workers
    }

    #[test]
    fn one_lane_never_has_every_thread() {
        let workers = closed_with(&["a1", "a2", "a3"]);
        workers.spare_one_of(3);
        let [mut first, mut second, mut third] = [workers.join(), workers.join(), workers.join()];
        assert_eq!([first.next(), second.next(), third.next()], [Some("a1"), Some("a2"), None]);
        workers.push(Some("b".into()), "b1");
        assert_eq!([third.next(), second.next()], [Some("b1"), Some("a3")]);
    }

    #[test]
    fn the_express_thread_passes_over_upkeep_and_an_account_that_is_being_served() {
        let workers = closed_with(&["a1", "a2", "a3", "b1", "b2"]);
        workers.push(None, "upkeep");
        let mut express = workers.join_as_express();
        let mut other = workers.join();
        assert_eq!(other.next(), Some("a1"));
        assert_eq!(express.by_ref().collect::<Vec<_>>(), ["b1", "b2"]);
        assert_eq!(other.collect::<Vec<_>>(), ["upkeep", "a2", "a3"]);
    }

    #[test]
    fn threads_that_sleep_and_wake_do_each_item_once() {
        let workers = Workers::default();
        let (done, finished) = std::sync::mpsc::channel();
        workers.spare_one_of(3);
        thread::scope(|scope| {
            for worker in [workers.join_as_express(), workers.join(), workers.join()] {
                let done = done.clone();
                scope.spawn(move || worker.for_each(|item| done.send(item).unwrap()));
            }
            for size in (1..=12).cycle().take(600) {
                (0..size).for_each(|item| workers.push(Some(["a", "a", "a", "b", "c"][item % 5].into()), item));
                let mut items: Vec<_> = finished.iter().take(size).collect();
                items.sort();
                assert!(items.into_iter().eq(0..size));
            }
            workers.close();
        });
    }
}
