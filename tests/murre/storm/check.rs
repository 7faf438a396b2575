//! After a storm: comparing what the clients were told with what is stored, and with what reached the shop.

use std::collections::{HashMap, HashSet};

use murre_testkit::{Shop, until};

use super::Storm;
use super::tasks::FIRST_TEXT;
use crate::*;

#[derive(Clone, Copy, Debug)]
pub enum Expected {
    Read,
    Write,
    Refusal,
}

/// What the clients were told, and what the shop has seen.
#[derive(Default)]
pub struct Tally {
    pub clients: u64,
    runs: HashSet<String>,
    pub rules: u64,
    pub undos: u64,
    pub triggers: u64,
    pub handovers: u64,
    pub unknown_outcomes: u64,
    pub changes_sent_again: u64,
    calls: Vec<Call>,
    /// How often each call reached the shop, by its `entry`.
    reached: HashMap<String, u64>,
}

struct Call {
    run: String,
    tool: String,
    /// The tool, the id, and the amount if there is one.
    entry: String,
    expected: Expected,
}

#[derive(Default)]
struct CallCounts {
    writes: u64,
    reads_made_again: u64,
}

impl Tally {
    pub fn expect(&mut self, run: &str, tool: &str, subject: &str, expected: Expected) {
        self.calls.push(Call {
            run: run.into(),
            tool: format!("shop/{tool}"),
            entry: format!("{tool} {subject}"),
            expected,
        });
    }

    pub fn take_calls(&mut self, shop: &Shop) {
        for call in shop.take_calls() {
            let arguments = &call["arguments"];
            let amount = arguments.get("amount").map(|amount| format!(" {amount}")).unwrap_or_default();
            let entry = format!("{} {}{amount}", text(&call["name"]), text(&arguments["id"]));
            *self.reached.entry(entry).or_default() += 1;
        }
    }

    fn check_runs(&self, murre: &Murre) {
        let unfinished = murre.database.cells("SELECT id, status FROM runs WHERE status <> 'done'");
        assert!(unfinished.is_empty(), "runs are not done: {unfinished:?}");
        let stored: HashSet<_> = murre.database.cells("SELECT id FROM runs").into_iter().collect();
        let odd: Vec<_> = stored.symmetric_difference(&self.runs).collect();
        assert!(odd.is_empty(), "runs were lost, or begun twice: {odd:?}");
    }

    /// Each call that reached the shop is on record, and each write did so at most once.
    fn check_calls(&mut self, murre: &Murre) -> CallCounts {
        let cells = murre.database.cells("SELECT run, tool, outcome FROM audit WHERE tool LIKE 'shop/%' ORDER BY id");
        let mut recorded = HashMap::<(&str, &str), Vec<&str>>::new();
        for record in cells.chunks(3) {
            recorded.entry((&record[0], &record[1])).or_default().push(&record[2]);
        }
        let mut counts = CallCounts::default();
        let mut unknown_writes = 0;
        for Call { run, tool, entry, expected } in &self.calls {
            let times = self.reached.remove(entry).unwrap_or(0);
            let outcomes = recorded.remove(&(run.as_str(), tool.as_str())).unwrap_or_default();
            let agree = match expected {
                Expected::Read => {
                    counts.reads_made_again += times.saturating_sub(1);
                    let known: Vec<_> = outcomes.iter().filter(|outcome| **outcome != "unknown").collect();
                    (1..=outcomes.len() as u64).contains(&times) && known == [&"ok"]
                }
                Expected::Write => {
                    counts.writes += times;
                    unknown_writes += u64::from(outcomes == ["unknown"]);
                    matches!((times, &outcomes[..]), (1, ["ok"]) | (0 | 1, ["unknown"]))
                }
                Expected::Refusal => times == 0 && outcomes == ["refused"],
            };
            assert!(agree, "{entry} ({expected:?}) reached the shop {times} times, and is on record as {outcomes:?}");
        }
        assert!(self.reached.is_empty(), "calls that nobody allowed reached the shop: {:?}", self.reached);
        assert!(recorded.is_empty(), "calls that nobody asked for are on record: {recorded:?}");
        assert_eq!(unknown_writes, self.unknown_outcomes, "each unknown outcome is put to the person once");
        counts
    }

    /// Each change that was acknowledged is stored once.
    fn check_changes(&self, murre: &Murre) {
        let by_runs = "changes WHERE run IS NOT NULL AND operation LIKE 'notes/%'";
        let counts = [
            ("rules", 0),
            ("audit WHERE tool = 'approval/revoke' AND outcome = 'ok'", self.rules),
            ("audit WHERE tool = 'shop/refund' AND reason LIKE 'the rule % covers it'", self.rules),
            ("notes", self.clients),
            (&format!("notes WHERE text = '{FIRST_TEXT}'"), self.clients),
            (by_runs, 2 * self.undos),
            (&format!("{by_runs} AND undone_by IS NOT NULL"), 2 * self.undos),
            ("changes WHERE operation = 'history/undo'", self.undos),
            ("changes WHERE is_open = 1", 0),
            ("mail_triggers", 0),
            ("changes WHERE operation = 'mail/add_trigger'", self.triggers),
            ("changes WHERE operation = 'mail/delete_trigger'", self.triggers),
            ("mails WHERE is_made = 0", self.triggers),
            ("work", self.triggers),
            ("threads WHERE handovers > 0", self.handovers),
            ("threads WHERE handovers = 1 AND desk_state = 'open'", self.handovers),
            ("messages WHERE text LIKE 'A person was called:%'", self.handovers),
            ("messages WHERE role = 'person'", self.handovers),
            ("approvals WHERE decision IS NULL", 0),
            ("audit WHERE outcome IS NULL AND run IS NOT NULL", 0),
        ];
        for (rows, expected) in counts {
            assert_eq!(murre.database.cells(&format!("SELECT COUNT(*) FROM {rows}")), [expected.to_string()], "{rows}");
        }
    }
}

impl Storm {
    pub fn count_run(&self, run: &Value) {
        assert!(self.tally.borrow_mut().runs.insert(text(&run["run"]).into()), "two messages share a run: {run}");
    }

    pub fn progress(&self) -> String {
        let tally = self.tally.borrow();
        format!("{} runs done, {} unknown outcomes", tally.runs.len(), tally.unknown_outcomes)
    }

    /// Returns a table of the `blows` and of what came of them, in Markdown.
    pub async fn check(&self, nodes: &[&Murre], blows: &[(&str, u64)]) -> String {
        let murre = nodes[0];
        until("no job is left", async || murre.database.cells("SELECT kind FROM jobs").is_empty()).await;
        let verified = murre.ok("audit/verify", json!({})).await;
        assert_eq!(verified["ok"], true, "{verified}");
        for node in nodes {
            assert_eq!(node.log().lines().find(|line| line.contains("panicked")), None);
        }
        if murre.database.url().is_none() {
            assert_eq!(murre.database.cells("PRAGMA integrity_check"), ["ok"]);
        }

        let mut tally = self.tally.borrow_mut();
        tally.take_calls(&murre.shop);
        tally.check_runs(murre);
        let calls = tally.check_calls(murre);
        tally.check_changes(murre);
        let tasks = [
            ("Rules made by Always, used and revoked", tally.rules),
            ("Runs undone", tally.undos),
            ("Mails that began a trigger's run", tally.triggers),
            ("Handovers", tally.handovers),
        ];
        assert!(tasks.iter().all(|(_, count)| *count > 0), "the storm was too short: {tasks:?}");
        let runs = [("Runs accepted, all done", tally.runs.len() as u64), ("Writes, each made once", calls.writes)];
        let cut_short = [
            ("Changes that a client had to send again", tally.changes_sent_again),
            ("Unknown outcomes that were put to the person", tally.unknown_outcomes),
            ("Reads made again", calls.reads_made_again),
            ("Audit records, all in a valid chain", verified["records"].as_u64().unwrap()),
        ];
        let rows = [blows, &runs, &tasks, &cut_short].concat();
        rows.iter().map(|(what, count)| format!("| {what} | {count} |")).collect::<Vec<_>>().join("\n")
    }
}
