//! Approvals in a chat. A code ties an answer to one call, and only a call that is shown whole gets one.

use murre_agent::channel::unfinished_in;
use murre_base::db::Tx;
use murre_base::text::is_hidden;
use murre_base::{Result, ThreadId};
use murre_gate::approvals::{self, Answer, Approval, ApprovalId, Kind};
use murre_gate::{Arrival, Effect, Gate};
use serde_json::json;

use super::Chat;
use super::handling::Turn;
use crate::senders::{HOUR, Limit};

/// In bytes. With what stands around it, it is one message on every channel.
const SHOWN: usize = 1000;
const WRONG_CODES: Limit = Limit(10, HOUR);

fn is_for_chat(approval: &Approval) -> bool {
    approval.kind == Kind::Call && approval.effect != Effect::Irreversible
}

/// Its words, and the code that answers it if the chat may.
pub fn put(gate: &Gate, approval: &Approval, thread: &ThreadId) -> (String, Option<String>) {
    let fields = approval.arguments.as_object().into_iter().flatten();
    let lines: String = fields.map(|(name, value)| format!("\n{}: {value}", name.escape_debug())).collect();
    let call = format!("{} waits for you, because {}.{lines}", approval.tool, approval.reason);
    let call: String =
        call.chars().map(|c| if is_hidden(c) { c.escape_unicode().to_string() } else { c.into() }).collect();
    if !is_for_chat(approval) || call.len() > SHOWN {
        let link = gate.link(&format!("threads/{thread}"));
        return (
            format!("{} waits for you, because {}.\n\nDecide it in Murre: {link}", approval.tool, approval.reason),
            None,
        );
    }
    let code = format!("{:06}", rand::random_range(0..1_000_000));
    (format!("{call}\n\nReply: yes {code}, or: no {code}"), Some(code))
}

/// False if the text answers no question.
pub fn decide(turn: &Turn, tx: &mut Tx, text: &str) -> Result<bool> {
    let text = text.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase();
    let (word, code) = text.split_at(text.find(|c: char| !c.is_alphabetic()).unwrap_or(text.len()));
    let code = code.replace([' ', ',', ':', '-'], "");
    let answer = match word {
        "yes" | "y" | "ok" | "allow" => Answer::Allow,
        "no" | "n" | "deny" => Answer::Deny,
        _ => return Ok(false),
    };
    let reply = match code.len() {
        // As a message of its own, it would decline the call.
        0 if answer == Answer::Allow && is_waiting(turn, tx)? => {
            Some("Add the question's code, or decide it in Murre.")
        }
        6 if code.bytes().all(|byte| byte.is_ascii_digit()) => settle(turn, tx, &code, answer)?,
        _ => return Ok(false),
    };
    reply.map_or(Ok(()), |reply| turn.say(tx, reply)).map(|()| true)
}

fn is_waiting(turn: &Turn, tx: &mut Tx) -> Result<bool> {
    let Some(thread) = turn.thread(tx)? else { return Ok(false) };
    Ok(unfinished_in(tx, &turn.chat.account, &thread.id)?.iter().any(|run| run.approval.is_some()))
}

/// Returns what to say, unless the run will.
fn settle(turn: &Turn, tx: &mut Tx, code: &str, answer: Answer) -> Result<Option<&'static str>> {
    let (Chat { id: chat, account, .. }, sender) = (&turn.chat, &turn.chat.sender());
    if !WRONG_CODES.has_room(tx, account, "wrong codes", 1)? {
        return Ok(Some("Too many codes were wrong. Decide it in Murre."));
    }
    let sql = "SELECT approval, thread FROM chat_outbox WHERE chat = $1 AND code = $2 ORDER BY id DESC LIMIT 1";
    let Some((id, thread)) = tx.get::<(ApprovalId, ThreadId)>(sql, &[chat, &code])? else {
        return WRONG_CODES.spend(tx, account, "wrong codes", 1).map(|()| Some("No question here has that code."));
    };
    let now = tx.now();
    let is_open = |it: Approval| is_for_chat(&it) && it.expires.is_none_or(|expires| expires > now);
    if !approvals::get(tx, account, &id).is_ok_and(is_open)
        || approvals::settle(turn.gate, tx, &id, answer, Some(sender.clone()))?.is_none()
    {
        return Ok(Some("That question is no longer open."));
    }
    let arguments = json!({ "id": id, "decision": answer });
    let arrival = Arrival { account, sender, deed: "approval/decide", arguments, thread: Some(&thread) };
    turn.gate.record_arrival(tx, arrival, None).map(|()| None)
}
