//! Lets a flood of requests from one client in no faster than the server gets on with them.
//!
//! The runtime does its tasks in the order in which they become ready, whoever they are for. Thousands of requests that
//! began at once would stand before each step of everyone else's.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use axum::http::HeaderMap;
use axum::http::header::{AUTHORIZATION, COOKIE};
use tokio::sync::Mutex;

/// Clients that fall into one lane share its pace.
const LANES: usize = 256;
/// Up to so many requests of a lane can be open before the next must wait its turn.
const UNPACED: usize = 64;

pub struct Pacing {
    lanes: Vec<Arc<Mutex<()>>>,
    hasher: RandomState,
}

impl Default for Pacing {
    fn default() -> Self {
        Self { lanes: (0..LANES).map(|_| Arc::default()).collect(), hasher: RandomState::new() }
    }
}

impl Pacing {
    /// A client is told by its credential, which need not be valid.
    pub fn lane_of(&self, headers: &HeaderMap) -> Lane {
        let credential = headers.get(AUTHORIZATION).or_else(|| headers.get(COOKIE));
        Lane(self.lanes[self.hasher.hash_one(credential) as usize % LANES].clone())
    }
}

/// A request counts as open for as long as it keeps this.
pub struct Lane(Arc<Mutex<()>>);

impl Lane {
    /// In a flood, one request goes on each time that the runtime has come round to all its other tasks.
    pub async fn turn(&self) {
        if Arc::strong_count(&self.0) > UNPACED {
            let _turn = self.0.lock().await;
            tokio::task::yield_now().await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn another_clients_request_goes_before_most_of_a_flood_that_came_first() {
        let pacing = Pacing::default();
        let lane_of = |token: usize| pacing.lane_of(&HeaderMap::from_iter([(AUTHORIZATION, token.into())]));
        let flood = lane_of(0);
        let other = (1..).map(lane_of).find(|lane| !Arc::ptr_eq(&lane.0, &flood.0)).unwrap();
        let (begin, mut begun) = tokio::sync::mpsc::unbounded_channel();
        let lanes: Vec<_> = (0..1000).map(|_| lane_of(0)).chain([other]).collect();
        for (place, lane) in lanes.into_iter().enumerate() {
            let begin = begin.clone();
            tokio::spawn(async move {
                lane.turn().await;
                begin.send(place).unwrap();
            });
        }
        let mut order = Vec::new();
        while order.len() <= 1000 {
            order.push(begun.recv().await.unwrap());
        }
        assert!(order[..UNPACED].contains(&1000), "{order:?}");
    }
}
