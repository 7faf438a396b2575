//! What agents did while the person was away: their changes, and their calls that went outside.

use std::time::Duration;

use maud::{Markup, html};
use murre_base::{Result, Time};
use murre_gate::paging::{Cursor, Limit};
use murre_history::{Change, Changes, List, ListOutside, OutsideCalls, Undo};

use super::{activity_head, change};
use crate::pages::fields::action;
use crate::pages::form::address;
use crate::pages::layout::{Page, Section, empty};
use crate::pages::session::Session;
use crate::pages::text::visible;

pub const PATH: &str = "/away";

/// In hours.
const PERIODS: [(u64, &str); 5] = [(3, "3 hours"), (24, "24 hours"), (72, "3 days"), (168, "7 days"), (720, "30 days")];
const USUAL_HOURS: u64 = 24;
/// Of the record that hold only calls which failed and left nothing. After so many, the person is offered the older ones.
const PAGES_SKIPPED: usize = 10;

pub async fn page(session: Session) -> Page {
    let chosen = session.query.text("hours").parse::<u64>().ok();
    let hours = chosen.filter(|hours| PERIODS.iter().any(|(known, _)| known == hours)).unwrap_or(USUAL_HOURS);
    let since = session.app.gate.now() - Duration::from_secs(hours * 3600);
    let wanted = List {
        by_agents: true,
        since: Some(since.to_string()),
        limit: Limit::of(30),
        cursor: session.cursor(),
        ..Default::default()
    };
    let Changes { changes, next } = session.call(wanted).await?;
    let outside = outside(&session, since).await?;
    let older = |name: &str, next: &str| address(PATH, &[("hours", &hours.to_string()), (name, next)]);
    let content = html! {
        (activity_head(&session, PATH))
        nav.periods aria-label="Period" {
            span { "The last" }
            @for (period, label) in PERIODS {
                a href={ (PATH) "?hours=" (period) } aria-current=[(period == hours).then_some("true")] { (label) }
            }
        }
        section {
            h2 { "Changed in Murre" }
            @if changes.is_empty() { (empty("Your agents changed nothing in this time.", html! {})) }
            @if changes.iter().any(|one| one.undone) { p.quiet { "Redo brings back all that was undone together." } }
            @for of_run in changes.chunk_by(|one, other| one.run == other.run) { (run(&session, of_run)) }
            @if let Some(next) = next { p { a.button href=(older("cursor", &next)) { "Older changes" } } }
        }
        section #outside {
            h2 { "Done outside" }
            @if !outside.calls.is_empty() { p.quiet { "These cannot be taken back." } }
            @else if outside.next.is_none() { (empty("Your agents wrote nothing outside in this time.", html! {})) }
            ul.history { @for call in &outside.calls { (change::outside_row(&session, call)) } }
            @if let Some(next) = &outside.next {
                p { a.button href={ (older("outside", next)) "#outside" } { "Older calls" } }
            }
        }
    };
    session.page(Section::Activity, "While you were away", content).await
}

/// Changes that one run made in a row.
fn run(session: &Session, changes: &[Change]) -> Markup {
    let Some(newest) = changes.first() else { return html! {} };
    let standing = changes.iter().filter(|one| !one.undone).count();
    html! {
        ul.history {
            @if let Some(run) = newest.run.as_ref().filter(|_| standing > 1) {
                li {
                    .row {
                        strong { "The next " (changes.len()) " are from one run of " (visible(newest.agent.as_deref().unwrap_or("an agent"))) }
                        (action::<Undo, _>("Undo the run").with("run", &run.to_string()))
                    }
                }
            }
            @for one in changes { (change::row(session, one, false)) }
        }
    }
}

async fn outside(session: &Session, since: Time) -> Result<OutsideCalls> {
    let from = |cursor: Option<Cursor>| ListOutside { run: None, since: Some(since.to_string()), cursor };
    let mut page = session.call(from(session.query.given("outside").map(Cursor::from))).await?;
    for _ in 0..PAGES_SKIPPED {
        if !page.calls.is_empty() || page.next.is_none() {
            break;
        }
        page = session.call(from(page.next)).await?;
    }
    Ok(page)
}
