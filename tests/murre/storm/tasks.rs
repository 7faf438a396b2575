//! What a storm's clients do. Each task checks what it is answered, and notes what the final check must find.
//!
//! No unknown outcome is tried again, so a write that reaches the shop twice can only be Murre's doing.
//! Each task removes the rule, note or trigger that it made, so no limit bounds a storm's length.

use std::time::Instant;

use tokio::time::sleep;

use super::Storm;
use super::check::Expected;
use super::clients::{LOST_AFTER, RETRY_AFTER};
use crate::mail::{OWN, message};
use crate::services::line;
use crate::*;

const DONE: &str = "all done";
pub const FIRST_TEXT: &str = "As it was.";

/// One client, with agents and a note of its own.
pub struct Worker<'a> {
    storm: &'a Storm,
    number: usize,
    tasks_begun: usize,
    /// At level `full`.
    clerk: String,
    /// At level `auto`, so that its writes need a yes or a rule.
    careful: String,
    /// For customers.
    support: String,
    note: Value,
}

impl<'a> Worker<'a> {
    pub async fn new(storm: &'a Storm, number: usize) -> Self {
        let create = async |role: &str, mut agent: Value| {
            let name = format!("{role}-{number}");
            agent["name"] = name.clone().into();
            storm.change("agent/create", &name, agent).await;
            name
        };
        let terms = json!({ "shop/refund": { "bind": { "id": "order" } } });
        let support = json!({ "approval": "full", "tools": ["shop/refund"], "public": true, "terms": terms });
        let note = json!({ "title": format!("Client {number}"), "text": FIRST_TEXT });
        storm.tally.borrow_mut().clients += 1;
        Self {
            storm,
            number,
            tasks_begun: 0,
            clerk: create("clerk", json!({ "approval": "full", "tools": ["shop", "notes/add", "notes/edit"] })).await,
            careful: create("careful", json!({ "approval": "auto", "tools": ["shop/refund"] })).await,
            support: create("support", support).await,
            note: storm.change("notes/add", &number.to_string(), note).await["id"].take(),
        }
    }

    /// Each client begins with another kind, so that a short storm has them all.
    pub async fn next_task(&mut self) {
        let id = format!("order-{}-{}", self.number, self.tasks_begun);
        match (self.number + self.tasks_begun) % 5 {
            0 => self.order(&id).await,
            1 => self.rule(&id).await,
            2 => self.undo(&id).await,
            3 => self.trigger(&id).await,
            _ => self.handover(&id).await,
        }
        self.tasks_begun += 1;
    }

    /// A run reads, writes unasked, and writes after a yes.
    async fn order(&self, id: &str) {
        let script = call("look", id) + &refund(id, 1) + &call("erase", id);
        let run = self.ask(&self.clerk, id, &script).await;
        let run = self.finish(run, &[json!({ "decision": "allow" })]).await;
        self.expect(&run, "look", id, Expected::Read);
        self.expect(&run, "refund", &format!("{id} 1"), Expected::Write);
        self.expect(&run, "erase", id, Expected::Write);
    }

    /// Always makes a rule, a second call runs under it, and a third asks once it is revoked. The amounts tell them apart.
    async fn rule(&self, id: &str) {
        let refund_of = async |amount: u32, answers: &[Value], expected: Expected| {
            let subject = format!("{id} {amount}");
            let run = self.ask(&self.careful, &subject, &refund(id, amount)).await;
            self.expect(&self.finish(run, answers).await, "refund", &subject, expected);
        };
        refund_of(3, &[json!({ "decision": "allow", "remember": "always" })], Expected::Write).await;
        refund_of(2, &[], Expected::Write).await;
        let rules = self.storm.read("approval/remembered", json!({ "agent": self.careful })).await["remembered"].take();
        assert_eq!(column(&rules, "uses"), ["1"], "{id}: {rules}");
        assert_eq!(rules[0]["targets"], json!({ "id": [id] }));
        self.storm.change("approval/revoke", id, json!({ "id": rules[0]["id"] })).await;
        refund_of(1, &[json!({ "decision": "deny" })], Expected::Refusal).await;
        self.storm.tally.borrow_mut().rules += 1;
    }

    /// A run adds one note and appends to another, and is undone.
    async fn undo(&self, id: &str) {
        let note = async || self.storm.read("notes/read", json!({ "id": self.note })).await["text"].take();
        let script =
            line("notes_add", json!({ "text": id })) + &line("notes_edit", json!({ "id": self.note, "append": id }));
        let run = self.finish(self.ask(&self.clerk, id, &script).await, &[]).await;
        let edited = note().await;
        assert_eq!(text(&edited).matches(id).count(), 1, "{id}: {edited}");
        let undone = self.storm.change("history/undo", id, json!({ "run": run["run"] })).await;
        assert_eq!(undone["undone"].as_array().unwrap().len(), 2, "{id}: {undone}");
        assert_eq!(note().await, FIRST_TEXT, "{id}");
        self.storm.tally.borrow_mut().undos += 1;
    }

    /// A mail fits a new trigger, whose run writes.
    async fn trigger(&self, id: &str) {
        let sender = format!("{id}@shop.test");
        let prompt = format!("{}say {DONE}", refund(id, 1));
        let trigger = json!({ "agent": self.clerk, "from": [sender], "prompt": prompt });
        let trigger = self.storm.change("mail/add_trigger", id, trigger).await;
        self.storm.deliver(&sender, &message(&sender, OWN, "", "It came broken.")).await;
        let run = self.finish(self.work_titled(&format!("Mail from {sender}: Hello")).await, &[]).await;
        self.expect(&run, "refund", &format!("{id} 1"), Expected::Write);
        self.storm.delete("mail/delete_trigger", id, json!({ "id": trigger["id"] })).await;
        self.storm.tally.borrow_mut().triggers += 1;
    }

    /// The agent calls a person. It is then quiet, until the person has replied and handed the customer back.
    async fn handover(&self, id: &str) {
        let write = async |key: &str, thread: &Value, script: &str| {
            let customer = json!({ "agent": self.support, "caller": { "order": id }, "thread": thread });
            self.ask_with(&format!("{id} {key}"), script, customer).await
        };
        let refund = |amount: u32| line("shop_refund", json!({ "amount": amount }));
        let first = write("first", &Value::Null, &line("murre_hand_over", json!({ "reason": id }))).await;
        let thread = self.finish(first, &[]).await["thread"].take();

        let unanswered = self.settle(write("unanswered", &thread, &refund(2)).await, &[]).await;
        assert_eq!(unanswered["handed_over"], true, "{id}: {unanswered}");
        self.storm.change("inbox/reply", id, json!({ "id": thread, "text": id, "hand_back": true })).await;

        let last = self.finish(write("last", &thread, &refund(1)).await, &[]).await;
        self.expect(&last, "refund", &format!("{id} 1"), Expected::Write);
        self.storm.tally.borrow_mut().handovers += 1;
    }

    async fn ask(&self, agent: &str, key: &str, script: &str) -> Value {
        self.ask_with(key, script, json!({ "agent": agent })).await
    }

    async fn ask_with(&self, key: &str, script: &str, mut input: Value) -> Value {
        input["prompt"] = format!("{script}say {DONE}").into();
        input["wait_seconds"] = 0.into();
        self.storm.change("agent/ask", key, input).await
    }

    async fn work_titled(&self, title: &str) -> Value {
        let begun = Instant::now();
        let mut looks = 0;
        loop {
            looks = (looks + 1).min(10);
            let newest = self.storm.read("work/list", json!({ "limit": looks * looks })).await;
            if let Some(work) = newest["work"].as_array().unwrap().iter().find(|work| work["title"] == title) {
                return work.clone();
            }
            assert!(begun.elapsed() < LOST_AFTER, "no run began for {title:?}");
            sleep(RETRY_AFTER * looks).await;
        }
    }

    /// Sees a run through to the end of its script.
    async fn finish(&self, run: Value, answers: &[Value]) -> Value {
        let run = self.settle(run, answers).await;
        assert_eq!(run["text"], DONE, "{run}");
        run
    }

    /// Follows a run to its end. Unknown outcomes aside, it must ask one question for each of the `answers`.
    async fn settle(&self, mut run: Value, answers: &[Value]) -> Value {
        let storm = self.storm;
        let begun = Instant::now();
        let mut answers = answers.iter();
        while ["queued", "running", "waiting"].contains(&text(&run["status"])) {
            assert!(begun.elapsed() < LOST_AFTER, "a run was lost: {run}");
            if let Some(id) = run["approval"].as_str() {
                storm.count_step();
                let question = storm.read("approval/get", json!({ "id": id })).await;
                let mut answer = if question["kind"] == "call" {
                    answers.next().unwrap_or_else(|| panic!("a question too many: {question}")).clone()
                } else {
                    storm.tally.borrow_mut().unknown_outcomes += 1;
                    json!({ "decision": "deny" })
                };
                answer["id"] = id.into();
                storm.change("approval/decide", id, answer).await;
            }
            run = storm.read("run/wait", json!({ "id": run["run"], "wait_seconds": 2 })).await;
        }
        assert_eq!(run["status"], "done", "{run}");
        assert_eq!(answers.next(), None, "a run did not ask: {run}");
        storm.count_run(&run);
        storm.count_step();
        run
    }

    fn expect(&self, run: &Value, tool: &str, subject: &str, expected: Expected) {
        self.storm.tally.borrow_mut().expect(text(&run["run"]), tool, subject, expected);
    }
}

/// The amount stands as a word of its own, so that it counts as one that the person gave.
fn refund(id: &str, amount: u32) -> String {
    format!("call shop_refund {{ \"id\": \"{id}\", \"amount\": {amount} }}\n")
}
