//! Counting the conversations with outside callers.

use std::time::Duration;

use murre_base::{Error, Result, Time};
use murre_billing::budgets::Money;
use murre_gate::{Area, Context, Effect, Name, Operation, Spec};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Runtime;

const DAY: Duration = Duration::from_secs(24 * 3600);

/// Counts the conversations with outside callers by the day (UTC) that they began, with their handovers, ratings and cost.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Report {
    pub agent: Option<Name>,
    /// 30 unless given, 90 at most.
    pub days: Option<u32>,
}

#[derive(Serialize, JsonSchema)]
pub struct Days {
    /// The oldest first, and today last.
    pub days: Vec<Day>,
}

#[derive(Clone, Default, Serialize, JsonSchema)]
pub struct Day {
    pub day: String,
    pub conversations: u32,
    /// Those of them in which a person took over.
    pub handed_over: u32,
    /// Answers that were rated so.
    pub good: u32,
    pub bad: u32,
    pub tokens: u64,
    pub cost: Money,
}

impl Operation<Runtime> for Report {
    const SPEC: Spec = Spec::api("inbox/report", Effect::Read, Area::Inbox);
    type Output = Days;

    async fn call(self, _: &Runtime, cx: &Context) -> Result<Days> {
        let count = Some(self.days.unwrap_or(30)).filter(|days| (1..=90).contains(days));
        let count = count.ok_or_else(|| Error::invalid("`days` is a number from 1 to 90"))?;
        let sum = |of: &str| format!("CAST(COALESCE(SUM((SELECT {of} thread = threads.id)), 0) AS BIGINT)");
        let sql = format!(
            "SELECT MIN(created), COUNT(*), COUNT(NULLIF(handovers, 0)), {}, {}, {}, {} FROM threads
             WHERE account = $1 AND caller <> 'null' AND parent IS NULL AND created >= $2 AND (agent = $3 OR $3 IS NULL)
             GROUP BY created / 86400000",
            sum("COUNT(*) FROM messages WHERE rating = 'good' AND"),
            sum("COUNT(*) FROM messages WHERE rating = 'bad' AND"),
            sum("SUM(input_tokens + output_tokens) FROM runs WHERE"),
            sum("SUM(cost) FROM runs WHERE"),
        );
        cx.read(move |conn, account| {
            let now = conn.now();
            let mut days: Vec<_> =
                (0..count).rev().map(|ago| Day { day: (now - DAY * ago).day(), ..Day::default() }).collect();
            conn.each(&sql, &[account, &(now - DAY * count), &self.agent], |(time, counts): (Time, _)| {
                let (conversations, handed_over, good, bad, tokens, cost) = counts;
                if let Some(day) = days.iter_mut().find(|it| it.day == time.day()) {
                    *day = Day { day: time.day(), conversations, handed_over, good, bad, tokens, cost };
                }
            })?;
            Ok(Days { days })
        })
        .await
    }
}
