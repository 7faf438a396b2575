//! A thread's earlier turns, within the agent's budget. Whole runs come and go, so a call never loses its result.
//!
//! Over budget, old results are cleared first. If that frees too little, the oldest runs are folded into the summary.
//! Each frees much at once, so the prompt's beginning stays the same for many turns, and providers' caches hit.

use jiff::tz::TimeZone;
use murre_base::db::{Conn, Json, Tx};
use murre_base::{Result, ThreadId, Time};

use crate::model::Turn;
use crate::prompt::summary::{self, Folding};
use crate::prompt::{self, Budget, Past, times};
use crate::threads::summary::Summary;

/// Of the results that work has posted to the thread, the newest.
const POSTED: u32 = 50;
/// Turns wait for a summary that keeps failing until they are so many times the budget.
const BACKLOG: usize = 4;

pub enum History {
    Fits(Past),
    /// These are to be summarized first.
    Overflow(Folding),
}

/// What a run does with turns that its budget cannot hold.
#[derive(Clone, Copy, PartialEq)]
pub enum Excess {
    Summarize,
    /// It has tried, and leaves them to the next run.
    Postpone,
    /// An engine keeps its own place.
    Drop,
}

/// A run, or what work or a person posted before the run at `place`.
struct Earlier {
    place: u32,
    /// Of a run.
    sent: Option<Time>,
    turns: Vec<Turn>,
}

impl Earlier {
    fn shown(mut self, zone: &TimeZone) -> Vec<Turn> {
        self.sent.inspect(|sent| times::add_to_message(&mut self.turns, &times::sent(*sent, zone)));
        self.turns
    }
}

/// The turns before the run at `place`, with the results of work among them.
pub fn history(
    tx: &mut Tx,
    (thread, place): (&ThreadId, u32),
    zone: &TimeZone,
    budget: Budget,
    excess: Excess,
) -> Result<History> {
    if place == 1 {
        return Ok(History::Fits(Past::default()));
    }
    let (from, stored): (u32, Option<Json<Summary>>) =
        tx.one("SELECT history_from, summary FROM threads WHERE id = $1", &[thread])?;
    let summary = stored.map(|Json(summary)| summary);
    let summary_room = summary::room_in(budget);
    let lead = summary.as_ref().zip(summary_room).map(|(summary, room)| summary::in_prompt(summary, room));
    let budget = lead.as_ref().map_or(budget, |lead| budget.without(lead));
    let mut runs = load(tx, thread, from, place)?;
    if !budget.holds(turns_of(&runs)) {
        clear_old_results(tx, thread, &mut runs, budget)?;
        if !budget.part(3, 4).holds(turns_of(&runs)) {
            let is_last_try = !budget.part(BACKLOG, 1).holds(turns_of(&runs));
            let older: Vec<_> = runs.drain(..first_to_stay(&runs, budget.part(1, 2))).collect();
            match (excess, summary_room, runs.first().map(|run| run.place)) {
                _ if older.is_empty() => {}
                (Excess::Summarize, Some(most_chars), Some(until)) => {
                    let turns = older.into_iter().flat_map(|run| run.shown(zone)).collect();
                    let so_far = summary.unwrap_or_default();
                    return Ok(History::Overflow(Folding { until, so_far, turns, most_chars, is_last_try }));
                }
                (Excess::Postpone, ..) => {
                    runs.splice(..0, older);
                    runs.drain(..first_to_stay(&runs, budget));
                }
                (_, _, until) => {
                    tx.execute("UPDATE threads SET history_from = $2 WHERE id = $1", &[thread, &until])?;
                }
            }
        }
    }
    let squeezed = |run: Earlier| Earlier { turns: budget.squeeze(run.place, run.turns), ..run }.shown(zone);
    let turns = lead.into_iter().flatten().chain(runs.into_iter().flat_map(squeezed)).collect();
    Ok(History::Fits(Past { turns, called: summary.unwrap_or_default().called }))
}

/// The same for a run that is long over, with nothing stored and no summary.
pub fn as_it_was(
    conn: &mut Conn,
    (thread, place): (&ThreadId, u32),
    zone: &TimeZone,
    budget: Budget,
) -> Result<Vec<Turn>> {
    let mut runs = load(conn, thread, place.saturating_sub(POSTED), place)?;
    runs.drain(..first_to_stay(&runs, budget));
    Ok(runs.into_iter().flat_map(|run| run.shown(zone)).collect())
}

fn load(conn: &mut Conn, thread: &ThreadId, from: u32, place: u32) -> Result<Vec<Earlier>> {
    let stored: Vec<(u32, Option<Time>, Json<Vec<Turn>>)> = conn.all(
        "SELECT place, created, transcript FROM (
             SELECT place, 1 AS is_run, id AS run, created, COALESCE(transcript, interim, '[]') AS transcript FROM runs
             WHERE thread = $1 AND place >= $2 AND place < $3 AND replaced_by IS NULL
             UNION ALL SELECT * FROM (
                 SELECT place, 0 AS is_run, run, CAST(NULL AS BIGINT) AS created, transcript FROM work
                 WHERE origin = $1 AND place >= $2 AND place <= $3 ORDER BY place DESC, run DESC LIMIT $4
             ) AS posted
             UNION ALL SELECT before_place, 0, CAST(1000000000000000 + id AS TEXT), NULL, turns FROM messages
             WHERE thread = $1 AND before_place >= $2 AND before_place <= $3
         ) AS earlier ORDER BY place, is_run, run",
        &[thread, &from, &place, &POSTED],
    )?;
    Ok(stored.into_iter().map(|(place, sent, Json(turns))| Earlier { place, sent, turns }).collect())
}

fn turns_of(runs: &[Earlier]) -> impl Iterator<Item = &Turn> {
    runs.iter().flat_map(|run| &run.turns)
}

/// The newest runs that `budget` holds stay, and the very newest in any case.
fn first_to_stay(runs: &[Earlier], budget: Budget) -> usize {
    let mut messages = 0;
    let mut chars = 0;
    let fitting = runs.iter().rev().take_while(|run| {
        messages += run.turns.len();
        chars += run.turns.iter().map(Turn::chars).sum::<usize>();
        messages <= budget.messages && chars <= budget.chars
    });
    runs.len().saturating_sub(fitting.count().max(1))
}

fn clear_old_results(tx: &mut Tx, thread: &ThreadId, runs: &mut [Earlier], budget: Budget) -> Result<()> {
    let old = first_to_stay(runs, budget.part(1, 4));
    for run in runs[..old].iter_mut().filter(|run| run.sent.is_some()) {
        if prompt::clear(run.place, &mut run.turns) {
            let sql = "UPDATE runs SET transcript = $3 WHERE thread = $1 AND place = $2 AND transcript IS NOT NULL";
            tx.execute(sql, &[thread, &run.place, &Json(&run.turns)])?;
        }
    }
    Ok(())
}

/// What has come into the thread between the runs at the places `seen` and `place`: the newest of it.
pub fn turns_after(conn: &mut Conn, thread: &ThreadId, seen: u32, place: u32) -> Result<Vec<Turn>> {
    let stored: Vec<Json<Vec<Turn>>> = conn.all(
        "SELECT transcript FROM (
             SELECT place, '~' AS rank, transcript FROM runs
             WHERE thread = $1 AND place > $2 AND place < $3 AND replaced_by IS NULL
             UNION ALL SELECT place, run, transcript FROM work WHERE origin = $1 AND place > $2 AND place <= $3
         ) AS unseen ORDER BY place DESC, rank DESC LIMIT $4",
        &[thread, &seen, &place, &POSTED],
    )?;
    Ok(stored.into_iter().rev().flat_map(|Json(turns)| turns).collect())
}

/// Whether the run at `place` has left the history, so that whatever has seen it must begin anew.
pub fn has_left_history(conn: &mut Conn, thread: &ThreadId, place: u32) -> Result<bool> {
    conn.one(
        "SELECT COUNT(*) FROM runs WHERE thread = $1 AND place = $2 AND replaced_by IS NOT NULL",
        &[thread, &place],
    )
}
