use murre::{Agent, Effect, Expose, Murre, Serve, Tool};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Order {
    /// The order's number.
    id: u32,
}

async fn get_order(order: Order) -> Result<String, String> {
    if order.id == 7 {
        Ok("two kettles, shipped on Monday".into())
    } else {
        Err(format!("there is no order {}", order.id))
    }
}

#[tokio::main]
async fn main() -> Result<(), murre::Error> {
    let tool = Tool::new("get_order", "Looks up an order.", Effect::Read, get_order);
    let clerk = Agent::new("clerk").instructions("Answers questions about orders.").tool(tool);
    let mut murre = Murre::open("shop-data").await?;
    murre.register_mcp(clerk, Expose::new().tool_name("support")).await?;
    murre.serve_mcp(Serve::stdio().name("shop")).await
}
