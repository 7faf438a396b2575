//! A grant's daily cap, on its calls or on the sum of one argument.

use murre_base::db::Tx;
use murre_base::{AccountId, Error, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Past this much in a day (UTC), each call asks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Daily {
    /// How many calls.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub calls: Option<u32>,
    /// The argument that `sum` adds up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub argument: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sum: Option<f64>,
}

impl Daily {
    /// The lower of both. Of two sums over different arguments, this one's.
    pub(crate) fn and(self, other: &Daily) -> Daily {
        let argument = self.argument.or(other.argument.clone());
        let sum = self.sum.into_iter().chain(other.sum.filter(|_| other.argument == argument)).reduce(f64::min);
        Daily { calls: self.calls.into_iter().chain(other.calls).min(), argument, sum }
    }

    pub(crate) fn check(&self) -> Result<()> {
        let whole = self.argument.is_some() == self.sum.is_some() && (self.calls.is_some() || self.sum.is_some());
        if !whole || self.sum.is_some_and(|sum| millionths(sum).is_none()) {
            return Err(Error::invalid(
                "`daily` needs `calls`, or `argument` with a `sum` from 0 to 1,000,000,000,000",
            )
            .hint(r#"write it like {"calls": 20} or {"argument": "amount", "sum": 200}"#));
        }
        Ok(())
    }
}

/// What a call would add to the day's tally, which stays locked until the transaction ends.
pub(crate) struct Charge<'a> {
    account: &'a AccountId,
    tool: &'a str,
    day: String,
    calls: i64,
    sum: i64,
    pub past_cap: bool,
}

pub(crate) fn weigh<'a>(
    tx: &mut Tx,
    account: &'a AccountId,
    tool: &'a str,
    daily: &Daily,
    arguments: &Value,
) -> Result<Charge<'a>> {
    let today = tx.now().day();
    let (day, calls, sum): (String, i64, i64) = tx.one(
        "INSERT INTO tallies VALUES ($1, $2, $3, 0, 0) ON CONFLICT (account, tool) DO UPDATE SET day = tallies.day
         RETURNING day, calls, millionths",
        &[account, &tool, &today],
    )?;
    let (day, calls, sum) = if day < today { (today, 0, 0) } else { (day, calls, sum) };
    // An amount that is missing or negative could be anything, or would win room back: it asks.
    let amount = daily.argument.as_ref().map_or(Some(0), |argument| amount(&arguments[argument]));
    let (calls, sum) = (calls + 1, sum.saturating_add(amount.unwrap_or(0)));
    let past_cap = amount.is_none()
        || daily.calls.is_some_and(|most| calls > most.into())
        || daily.sum.and_then(millionths).is_some_and(|most| sum > most);
    Ok(Charge { account, tool, day, calls, sum, past_cap })
}

impl Charge<'_> {
    pub fn count(self, tx: &mut Tx) -> Result<()> {
        let sql = "UPDATE tallies SET day = $3, calls = $4, millionths = $5 WHERE account = $1 AND tool = $2";
        tx.execute(sql, &[self.account, &self.tool, &self.day, &self.calls, &self.sum]).map(drop)
    }
}

/// Many tools take money as a decimal string.
fn amount(value: &Value) -> Option<i64> {
    let plain = |text: &&str| text.chars().all(|c| c.is_ascii_digit() || c == '.');
    millionths(value.as_f64().or_else(|| value.as_str().filter(plain)?.parse().ok())?)
}

/// Whole numbers add up exactly, where 0.1 + 0.2 does not.
fn millionths(number: f64) -> Option<i64> {
    (0.0..=1e12).contains(&number).then(|| (number * 1e6).round() as i64)
}
