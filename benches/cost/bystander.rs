//! Another account, which keeps writing while the owner's loads the server.

use std::time::{Duration, Instant};

use murre_testkit::{Murre, Reply, client};
use serde_json::json;

use crate::process::Process;

pub struct Bystander<'a> {
    murre: &'a Murre,
    token: String,
}

impl<'a> Bystander<'a> {
    pub async fn at(murre: &'a Murre) -> Self {
        murre.ok("settings/set", json!({ "name": "MURRE_RATE_LIMIT", "value": "100000" })).await;
        Self { murre, token: murre.member("other").await }
    }

    /// Writes a note every 10 ms, until the `load` is over. It has a thread of its own, so that sending the load does
    /// not hold it up.
    pub async fn slowest_write<T>(&self, load: impl Future<Output = T>) -> Duration {
        let (finish, mut finished) = tokio::sync::oneshot::channel::<()>();
        let (begin, begun) = tokio::sync::oneshot::channel::<()>();
        let url = format!("{}/api/v1/notes/add", self.murre.url);
        let token = self.token.clone();
        let writing = async move {
            let client = client();
            let write = async || {
                let begun = Instant::now();
                Reply::of(client.post(&url).bearer_auth(&token).json(&json!({ "text": "Still here." }))).await.data();
                begun.elapsed()
            };
            // It is at work already, with its connection open, when the load comes.
            write().await;
            drop(begin);
            let mut slowest = Duration::ZERO;
            loop {
                slowest = slowest.max(write().await);
                if tokio::time::timeout(Duration::from_millis(10), &mut finished).await.is_ok() {
                    return slowest;
                }
            }
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let writer = std::thread::spawn(move || runtime.block_on(writing));
        let _ = begun.await;
        load.await;
        drop(finish);
        writer.join().unwrap()
    }

    /// Prints how it fared while an `input` was dealt with.
    pub async fn watches<T>(&self, input: &str, sending: impl Future<Output = T>) {
        let begun = Instant::now();
        let slowest = self.slowest_write(sending).await;
        let took = begun.elapsed();
        let peak = Process::of(self.murre).peak_mb();
        println!(
            "{input}: over in {took:.1?}, the other's slowest write {slowest:.0?}, at most {peak:.0} MB resident (VmHWM) so far"
        );
    }
}
