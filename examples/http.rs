//! Serves one agent to MCP clients and another only on the JSON API, at 127.0.0.1:8765 or the address in its argument.
//! SIGHUP ends one round of serving and begins the next, and Ctrl-C stops it.

use murre::{Agent, Effect, Expose, Murre, Serve, Tool};
use tokio::signal::unix::{SignalKind, signal};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Refund {
    order: u32,
    amount: f64,
}

#[derive(serde::Serialize, schemars::JsonSchema)]
struct Verdict {
    refunded: bool,
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    // A write waits for a yes: MURRE_DATA=shop-data murre approval list
    let refund = Tool::new("refund", "Refunds an order.", Effect::Write, async |refund: Refund| {
        println!("refunded {} of order {}", refund.amount, refund.order);
        Ok::<_, String>(Verdict { refunded: true })
    });
    let mut murre = Murre::open("shop-data").await?;
    murre.register(Agent::new("bookkeeper").tool(refund.clone())).await?;
    let judge = Agent::new("judge").instructions("Decides on refunds.").tool(refund).output::<Verdict>();
    let enrolment = murre.register_mcp(judge, Expose::new()).await?;

    let mut hangups = signal(SignalKind::hangup())?;
    loop {
        println!("serving {} with the token in shop-data/mcp.token", enrolment.tool_name);
        let serve = std::env::args().nth(1).map_or_else(Serve::http, Serve::http_at).instructions("Ask the judge.");
        tokio::select! {
            served = murre.serve_mcp(serve.until(async { hangups.recv().await; })) => served?,
            _ = tokio::signal::ctrl_c() => break,
        }
    }
    murre.close().await;
    Ok(())
}
