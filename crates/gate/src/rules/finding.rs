//! Finding the rules that bear on a call, at a cost that does not grow with their number.
//!
//! An index in memory says which rules to read. Each is then read from the database and judged as it is there, so a
//! rule that was ended or narrowed never covers a call, whatever the index says.

use std::sync::Arc;

use murre_base::Result;
use murre_base::db::{Conn, Json, Param};
use murre_policy::{Coverage, Rule, RuleIndex};

use super::RuleId;
use crate::accounts::Cache;
use crate::{ActingRun, Facts, Gate, Tool};

/// Of the rules that hold in every thread, for each agent, tool and definition.
pub(crate) type Indexes = Cache<[String; 3], Arc<(Vec<RuleId>, RuleIndex)>>;

/// Those that can decide a call with these facts, or be named as the nearest. A plan's come first, so that it uses
/// up no other.
pub(crate) fn bearing_on(
    gate: &Gate,
    conn: &mut Conn,
    acting: &ActingRun,
    tool: &Tool,
    facts: &Facts,
) -> Result<Vec<Rule>> {
    let key = [acting.agent.to_string(), tool.name.clone(), tool.hash.clone()];
    let indexed = gate.0.rules.at((&acting.account, acting.revision), key, || {
        let sql = "SELECT id, coverage FROM rules
                   WHERE account = $1 AND agent = $2 AND tool = $3 AND seal = $4 AND thread || run = '' ORDER BY id";
        let rows: Vec<(RuleId, Json<Coverage>)> =
            conn.all(sql, &[&acting.account, &acting.agent, &tool.name, &tool.hash])?;
        let (ids, coverages) = rows.into_iter().map(|(id, Json(coverage))| (id, coverage)).unzip();
        Ok(Arc::new((ids, RuleIndex::new(coverages))))
    })?;
    let (ids, index) = &*indexed;
    // A look at what a run would have has no thread.
    let mut found = select(conn, acting, tool, "thread = $7 AND thread <> ''", &acting.thread)?;
    let mut is_covered = false;
    for place in index.covering(facts) {
        let rule = select(conn, acting, tool, "id = $7", &ids[place])?;
        is_covered = rule.iter().any(|(_, rule)| rule.left_in_run > 0 && rule.left_today > 0);
        found.extend(rule);
        if is_covered {
            break;
        }
    }
    if !is_covered && let Some(place) = index.nearest_miss(facts) {
        found.extend(select(conn, acting, tool, "id = $7", &ids[place])?);
    }
    found.sort_by(|(one_is_plans, one), (other_is_plans, other)| {
        other_is_plans.cmp(one_is_plans).then_with(|| one.id.cmp(&other.id))
    });
    Ok(found.into_iter().map(|(_, rule)| rule).collect())
}

/// All that hold for this run and tool.
pub(crate) fn for_call(conn: &mut Conn, acting: &ActingRun, tool: &Tool) -> Result<Vec<Rule>> {
    let found = select(conn, acting, tool, "account = $1 AND thread IN ('', $7)", &acting.thread)?;
    Ok(found.into_iter().map(|(_, rule)| rule).collect())
}

/// Each with whether it is a plan's. The `|| ''` leaves the choice of an index to the `condition`.
fn select(
    conn: &mut Conn,
    acting: &ActingRun,
    tool: &Tool,
    condition: &str,
    value: &dyn Param,
) -> Result<Vec<(bool, Rule)>> {
    let sql = format!(
        "SELECT id, run, coverage, per_run, per_day, CASE WHEN day = $6 THEN uses_that_day ELSE 0 END FROM rules
         WHERE {condition} AND account || '' = $1 AND agent = $2 AND tool = $3 AND seal = $4 AND run IN ('', $5)"
    );
    let today = conn.now().day();
    let rows = conn.all(&sql, &[&acting.account, &acting.agent, &tool.name, &tool.hash, &acting.run, &today, value])?;
    let rule = |(id, run, Json(coverage), per_run, per_day, today): (RuleId, String, _, u32, u32, u32)| {
        let in_run = acting.rule_uses.iter().filter(|used| **used == id).count() as u32;
        let left_in_run = per_run.saturating_sub(in_run);
        let left_today = per_day.saturating_sub(today);
        (!run.is_empty(), Rule { id: id.to_string(), coverage, left_in_run, left_today })
    };
    Ok(rows.into_iter().map(rule).collect())
}
