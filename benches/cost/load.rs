//! Clients that each send their next request when the last is answered, and what those requests cost.

use std::cell::RefCell;
use std::fmt;
use std::time::Instant;

use futures_util::future::join_all;
use murre_testkit::Murre;
use serde_json::{Value, json};

use crate::process::Process;

pub const CLIENTS: usize = 16;
const PASSES: usize = 5;

/// Of one request.
#[derive(Clone, Copy)]
pub struct Cost {
    pub cpu_ms: f64,
    pub median_ms: f64,
    pub a_second: f64,
}

impl Cost {
    pub async fn of(murre: &Murre, clients: usize, count: usize, request: impl AsyncFn(usize)) -> Self {
        Self::to(Process::of(murre), murre, clients, count, request).await
    }

    /// For a `process` that uses the model and the shop of `murre`.
    pub async fn to(
        process: Process,
        murre: &Murre,
        clients: usize,
        count: usize,
        request: impl AsyncFn(usize),
    ) -> Self {
        let cpu = process.cpu();
        let begun = Instant::now();
        let times = RefCell::new(Vec::new());
        join_all((0..clients).map(async |client| {
            for n in (client..count).step_by(clients) {
                let begun = Instant::now();
                request(n).await;
                times.borrow_mut().push(begun.elapsed().as_secs_f64() * 1000.0);
            }
        }))
        .await;
        let cpu_ms = process.cpu().ms_since(&cpu) / count as f64;
        let a_second = count as f64 / begun.elapsed().as_secs_f64();
        murre.model.forget();
        murre.shop.forget();
        Self { cpu_ms, median_ms: median(times.take()), a_second }
    }

    /// Each figure as a ratio to the other's.
    pub fn against(self, other: Self) -> String {
        format!(
            "{:.2}x the CPU, {:.2}x the time, {:.2}x the rate",
            self.cpu_ms / other.cpu_ms,
            self.median_ms / other.median_ms,
            self.a_second / other.a_second
        )
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.2} ms of CPU, median time {:.2} ms, {:.0} a second", self.cpu_ms, self.median_ms, self.a_second)
    }
}

/// The medians for each side. The sides take turns, so that a machine's drift falls on all alike.
pub async fn alternate<S>(sides: &[S], pass: impl AsyncFn(&S) -> Cost) -> Vec<Cost> {
    let mut passes = vec![Vec::new(); sides.len()];
    for _ in 0..PASSES {
        for (side, costs) in sides.iter().zip(&mut passes) {
            costs.push(pass(side).await);
        }
    }
    let medians = |costs: Vec<Cost>| {
        let of = |figure: fn(&Cost) -> f64| median(costs.iter().map(figure).collect());
        Cost { cpu_ms: of(|it| it.cpu_ms), median_ms: of(|it| it.median_ms), a_second: of(|it| it.a_second) }
    };
    passes.into_iter().map(medians).collect()
}

/// The standard turn: two model calls and one tool call, in a new thread unless one is given.
pub async fn turn(murre: &Murre, thread: Option<&Value>, n: usize) -> Value {
    let prompt = format!("call shop_look {{\"id\": \"{n}\"}}");
    let run = murre.ask_with(&prompt, json!({ "agent": "clerk", "thread": thread })).await;
    assert_eq!(run["text"], format!("look {n}: ok"), "{run}");
    run
}

pub async fn turns(murre: &Murre, clients: usize, count: usize) -> Cost {
    Cost::of(murre, clients, count, async |n| drop(turn(murre, None, n).await)).await
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
