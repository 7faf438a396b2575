//! `murre doctor`. Mail's and the sandbox's parts are tested beside those.

use super::*;

#[tokio::test]
async fn it_checks_each_part_and_says_how_to_mend_it() {
    let mut murre = prepare().await;
    murre.database.clear();
    murre.operator(&["doctor"]).await.is(1, "MURRE_DATA");
    murre.set("MURRE_NO_SHELL", true).boot().await;
    let unless_broken = format!("test -e {}/broken && echo Out of stock >&2 && exit 1", murre.home.path().display());
    murre.connect_as(murre.shop.entry_after(&unless_broken), grants()).await;
    murre.cli(&["doctor"]).await.is(0, "is running").is(0, "The provider answers").is(0, "The server shop answers");

    fs::write(murre.home.path().join("broken"), "").unwrap();
    let taken = murre.outside.url().replace("http://", "");
    murre.set("OPENAI_BASE_URL", "http://127.0.0.1:9/v1").set("SSH_LISTEN", taken).crash().await;
    murre_testkit::until("the listener has failed", async || murre.log().contains("SSH_LISTEN")).await;
    murre.cli(&["doctor"]).await.is(1, "provider openai").is(1, "Out of stock").is(1, "free that port");

    murre.stop().await;
    murre.operator(&["doctor"]).await.is(1, "The database is sound").is(1, "murre serve");
    fs::write(murre.data().join("secret.key"), "7".repeat(64)).unwrap();
    murre.operator(&["doctor"]).await.is(1, "Problem: ").is(1, "key");
}
