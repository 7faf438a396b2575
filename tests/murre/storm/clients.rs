//! Clients that go on whatever befalls the nodes.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use murre_testkit::{Lines, OWNER, client};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::check::Tally;
use super::tasks::Worker;
use crate::mail::{OWN, transact};
use crate::*;

/// A client gives a node this long, and then asks another.
const TIMEOUT: Duration = Duration::from_secs(3);
/// A node that has failed a request is passed over for this long, if there is another.
const AVOIDED_FOR: Duration = Duration::from_secs(2);
pub(super) const RETRY_AFTER: Duration = Duration::from_millis(20);
/// Whatever takes longer is lost.
pub(super) const LOST_AFTER: Duration = Duration::from_secs(180);

pub struct Storm {
    nodes: watch::Sender<Vec<Node>>,
    client: reqwest::Client,
    requests: Cell<usize>,
    /// Changes that were acknowledged, and runs that came to a question or to their end.
    steps: watch::Sender<u64>,
    is_over: Cell<bool>,
    pub(super) tally: RefCell<Tally>,
}

struct Node {
    /// None while it is down.
    url: Option<String>,
    avoided_until: Instant,
}

impl Storm {
    pub fn over(nodes: &[Murre]) -> Self {
        let nodes = nodes.iter().map(|node| Node { url: Some(node.url.clone()), avoided_until: Instant::now() });
        Self {
            nodes: watch::Sender::new(nodes.collect()),
            client: client(),
            requests: Cell::new(0),
            steps: watch::Sender::new(0),
            is_over: Cell::new(false),
            tally: RefCell::default(),
        }
    }

    /// Keeps so many clients at work until the `blows` are over, and each has finished its task.
    pub async fn under_load(&self, clients: usize, blows: impl Future<Output = ()>) {
        let workers = join_all((0..clients).map(|number| Worker::new(self, number))).await;
        let blows = async {
            blows.await;
            self.is_over.set(true);
        };
        let work = async |mut worker: Worker<'_>| {
            while !self.is_over.get() {
                worker.next_task().await;
            }
        };
        tokio::join!(blows, join_all(workers.into_iter().map(work)));
    }

    pub async fn kill(&self, place: usize, node: &mut Murre) {
        assert!(!node.has_ended(), "a server ended by itself: {}", node.log());
        // Another test's server could be given the port next.
        self.nodes.send_modify(|nodes| nodes[place].url = None);
        node.kill().await;
        // The stand-ins would otherwise hold every request of a long storm.
        node.model.forget();
        self.tally.borrow_mut().take_calls(&node.shop);
    }

    pub async fn boot(&self, place: usize, node: &mut Murre) {
        node.boot().await;
        self.nodes.send_modify(|nodes| nodes[place].url = Some(node.url.clone()));
    }

    /// Waits until the clients have come so many steps further.
    pub async fn steps(&self, count: u64) {
        let goal = *self.steps.borrow() + count;
        self.steps.subscribe().wait_for(|steps| *steps >= goal).await.unwrap();
    }

    pub(super) fn count_step(&self) {
        self.steps.send_modify(|steps| *steps += 1);
    }

    pub(super) async fn read(&self, operation: &str, input: Value) -> Value {
        let (answer, _) =
            self.until_answered(operation, async |url| self.post(url, operation, None, &input).await).await;
        answer.unwrap_or_else(|error| panic!("{operation} {input}: {error}"))
    }

    /// Sends a change under one key until it is acknowledged.
    pub(super) async fn change(&self, operation: &str, key: &str, input: Value) -> Value {
        self.try_change(operation, key, &input).await.unwrap_or_else(|error| panic!("{operation} {input}: {error}"))
    }

    /// An irreversible call that was cut short is not made again under its key, so each try has a new one.
    pub(super) async fn delete(&self, operation: &str, key: &str, input: Value) {
        for tries in 0.. {
            match self.try_change(operation, &format!("{key} {tries}"), &input).await {
                Err(error) if error["code"] == "outcome_unknown" => {}
                Err(error) => return assert!(error["code"] == "not_found" && tries > 0, "{operation}: {error}"),
                Ok(_) => return,
            }
        }
    }

    async fn try_change(&self, operation: &str, key: &str, input: &Value) -> Result<Value, Value> {
        let key = format!("{operation} {key}");
        let (answer, is_repeated) =
            self.until_answered(operation, async |url| self.post(url, operation, Some(&key), input).await).await;
        self.acknowledge(is_repeated);
        answer
    }

    /// Sends a mail until it is acknowledged, as another server would.
    pub(super) async fn deliver(&self, from: &str, raw: &str) {
        let send = async |url: &str| {
            let listeners = self.post(url, "mail/status", None, &json!({})).await?.unwrap()["listeners"].take();
            let smtp = listeners.as_array().unwrap().iter().find(|listener| listener["protocol"] == "smtp")?;
            let mut server = Lines::try_to(smtp["address"].as_str()?).await?;
            server.line().await;
            server.smtp("EHLO client.test").await;
            let reply = transact(&mut server, from, OWN, raw).await;
            assert!(!reply.starts_with('5'), "a mail was refused for good: {reply}");
            reply.starts_with("250").then_some(())
        };
        let ((), is_repeated) = self.until_answered("a mail", send).await;
        self.acknowledge(is_repeated);
    }

    fn acknowledge(&self, is_repeated: bool) {
        self.tally.borrow_mut().changes_sent_again += u64::from(is_repeated);
        self.count_step();
    }

    /// Returns the answer, and whether it took more than one try.
    async fn until_answered<T>(&self, what: &str, attempt: impl AsyncFn(&str) -> Option<T>) -> (T, bool) {
        let begun = Instant::now();
        let mut is_repeated = false;
        loop {
            let (place, url) = self.next_node().await;
            if let Ok(Some(answer)) = timeout(TIMEOUT, attempt(&url)).await {
                return (answer, is_repeated);
            }
            assert!(begun.elapsed() < LOST_AFTER, "no node answers {what}");
            is_repeated = true;
            self.nodes.send_modify(|nodes| nodes[place].avoided_until = Instant::now() + AVOIDED_FOR);
            if self.nodes.borrow()[place].url.is_some() {
                sleep(RETRY_AFTER).await;
            }
        }
    }

    /// The nodes that are up take turns.
    async fn next_node(&self) -> (usize, String) {
        let mut changes = self.nodes.subscribe();
        let nodes = changes.wait_for(|nodes| nodes.iter().any(|node| node.url.is_some())).await.unwrap();
        let turn = self.requests.replace(self.requests.get() + 1);
        let up = (turn..turn + nodes.len()).map(|turn| turn % nodes.len()).filter(|place| nodes[*place].url.is_some());
        let now = Instant::now();
        let place = up.min_by_key(|place| nodes[*place].avoided_until > now).unwrap();
        (place, nodes[place].url.clone().unwrap())
    }

    /// The data or the error. None if the node did not answer, or said to try again.
    async fn post(&self, url: &str, operation: &str, key: Option<&str>, input: &Value) -> Option<Result<Value, Value>> {
        let request = self.client.post(format!("{url}/api/v1/{operation}")).bearer_auth(OWNER).json(input);
        let request = key.into_iter().fold(request, |request, key| request.header("idempotency-key", key));
        let mut reply = request.send().await.ok()?.json::<Value>().await.ok()?;
        if reply["error"].is_null() {
            return Some(Ok(reply["data"].take()));
        }
        reply["error"]["retry_after"].is_null().then(|| Err(reply["error"].take()))
    }
}
