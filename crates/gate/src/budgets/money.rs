//! Money and tokens, counted in whole numbers.

use std::fmt;
use std::ops::AddAssign;

use murre_base::Result;
use murre_base::db::{FromRow, FromValue, Param, Row, Value};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Dollars, exact to a millionth.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "f64", into = "f64")]
pub struct Money(pub(super) u64);

impl TryFrom<f64> for Money {
    type Error = &'static str;

    fn try_from(dollars: f64) -> Result<Self, &'static str> {
        let fits = (0.0..=1e9).contains(&dollars);
        fits.then(|| Money((dollars * 1e6).round() as u64)).ok_or("expected dollars, from 0 to 1,000,000,000")
    }
}

impl From<Money> for f64 {
    fn from(money: Money) -> f64 {
        (money.0 as f64 / 1e6).min(1e9)
    }
}

impl fmt::Display for Money {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "${}", f64::from(*self))
    }
}

impl Param for Money {
    fn to_value(&self) -> Result<Value<'_>> {
        self.0.to_value()
    }
}

impl FromValue for Money {
    fn from_value(value: Value<'_>) -> Result<Self> {
        u64::from_value(value).map(Money)
    }
}

/// What a model call used, or may use.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tokens {
    pub input: u32,
    pub output: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Usage {
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// In dollars, by the price table. A model that is not in it costs nothing.
    pub cost: Money,
}

impl Usage {
    /// `price` is for a million tokens in and a million out. A fraction of a millionth is rounded up.
    pub(super) fn priced(tokens: Tokens, price: Option<(Money, Money)>) -> Self {
        let (input, output) = price.unwrap_or_default();
        let cost = u128::from(tokens.input) * u128::from(input.0) + u128::from(tokens.output) * u128::from(output.0);
        let cost = Money(cost.div_ceil(1_000_000).min(10_u128.pow(15)) as u64);
        Self { input_tokens: tokens.input.into(), output_tokens: tokens.output.into(), cost }
    }

    pub(super) fn tokens(&self) -> u64 {
        self.input_tokens + self.output_tokens
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, more: Usage) {
        self.input_tokens += more.input_tokens;
        self.output_tokens += more.output_tokens;
        self.cost.0 += more.cost.0;
    }
}

impl FromRow for Usage {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (input_tokens, output_tokens, cost) = FromRow::from_row(row)?;
        Ok(Self { input_tokens, output_tokens, cost })
    }
}
