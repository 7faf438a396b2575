//! The instances that are measured, and the size of their loads.

use murre_testkit::{Murre, client};
use serde_json::json;

/// Of a load or of stored data. `--quick` makes it a twentieth.
pub fn size(full: usize) -> usize {
    if std::env::args().any(|word| word == "--quick") { full.div_ceil(20) } else { full }
}

/// Not yet started, on the database that the environment names.
pub async fn prepared() -> Murre {
    let binary = std::env::var("MURRE_BIN").expect("MURRE_BIN names the program to measure");
    let mut murre = Murre::prepare(&binary).await;
    murre.set("MURRE_SECRET_KEY", "7".repeat(64));
    murre
}

/// Running, with the shop and an agent `clerk` that has one of its tools.
pub async fn with_shop() -> Murre {
    open_shop(prepared().await).await
}

/// The same on SQLite, whatever the environment names. Its `database` is not the one that it uses.
pub async fn with_shop_on_sqlite() -> Murre {
    let mut murre = prepared().await;
    murre.env.remove("MURRE_DATABASE_URL");
    open_shop(murre).await
}

async fn open_shop(mut murre: Murre) -> Murre {
    murre.boot().await;
    murre.connect("auto", json!([{ "name": "look", "effect": "read" }, { "name": "refund" }])).await;
    murre.ok("agent/create", json!({ "name": "clerk", "tools": ["shop/look"] })).await;
    murre
}

/// Returns the cookie of the owner's browser.
pub async fn sign_in(murre: &Murre) -> String {
    murre.ok("account/set_password", json!({ "password": "a-long-enough-password" })).await;
    let form = client().post(format!("{}/sign-in", murre.url)).header("murre-form", "1");
    let entered = form.body("name=owner&password=a-long-enough-password").send().await.unwrap();
    entered.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap().into()
}
