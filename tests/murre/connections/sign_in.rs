//! OAuth: signing in, refreshing, stepping up and signing out.

use futures_util::future::join_all;
use murre_testkit::shop::{Authority, Remote};
use murre_testkit::{OWNER, Terminal, browse, client};

use super::*;

async fn link(murre: &Murre, token: &str) -> String {
    text(&murre.post_as(token, "server/sign_in", shop()).await.data()["link"]).into()
}

/// Where the authorization server sends the browser back to.
async fn way_back(link: &str) -> String {
    client().get(link).send().await.unwrap().headers()["location"].to_str().unwrap().into()
}

async fn signed_in() -> (Murre, Authority, Remote) {
    let (murre, authority) = (start().await, Authority::default());
    let remote = murre.shop.remote(Some(&authority)).await;
    let mut terminal =
        Terminal::run(murre.command(&["server", "connect", "shop", &remote.url, "--allow", "look:read,refund"]));
    terminal.shows("in a browser:").await;
    let shown = terminal.shows("Waiting").await;
    assert_eq!(browse(shown.split_whitespace().next().unwrap()).await.0, 200);
    terminal.shows("shop is on").await;
    (murre, authority, remote)
}

#[tokio::test]
async fn five_calls_that_meet_an_expired_token_refresh_it_once() {
    let (mut murre, authority, _remote) = signed_in().await;
    for refreshes in 1..=2 {
        use_tool(&murre, "look", "0").await;
        authority.books().access.clear();
        let results = join_all(["1", "2", "3", "4", "5"].map(|id| use_tool(&murre, "look", id))).await;
        assert_eq!((&*results[4], authority.books().trades.len()), ("look 5: ok", 1 + refreshes));
        murre.crash().await;
    }
    let shown = murre.database.dump() + &murre.log() + &murre.ok("server/export", json!({})).await.to_string();
    let books = authority.books();
    assert!(books.access.keys().chain(books.refresh.keys()).all(|token| !shown.contains(token)));
}

#[tokio::test]
async fn a_call_that_needs_more_rights_asks_for_them_on_top_of_the_old() {
    let (murre, _authority, _remote) = signed_in().await;
    murre
        .post("shop/refund", json!({ "id": "1" }))
        .await
        .is_refused("upstream_error", "murre server sign-in --name shop");
    assert!(notices(&murre).await.contains("needs more rights"));
    let printed = murre.cli(&["server", "sign-in", "--name", "shop"]).await;
    printed.is(0, "scope: read write");
    assert_eq!(use_tool(&murre, "look", "2").await, "look 2: ok");
    browse(printed.stdout.split_whitespace().nth(1).unwrap()).await;
    assert_eq!((&*use_tool(&murre, "refund", "3").await, &*notices(&murre).await), ("refund 3: ok", ""));
    assert_eq!(murre.shop.ledger(), ["look 2", "refund 3"]);
}

#[tokio::test]
async fn a_sign_in_that_was_revoked_or_ended_is_asked_for_again() {
    let (murre, authority, _remote) = signed_in().await;
    use_tool(&murre, "look", "1").await;
    authority.books().access.clear();
    authority.books().refresh.clear();
    for _ in 0..2 {
        murre
            .post("shop/look", json!({ "id": "2" }))
            .await
            .is_refused("upstream_error", "no longer takes your sign-in");
    }
    assert_eq!(authority.books().trades, ["authorization_code", "refresh_token"]);
    browse(&link(&murre, OWNER).await).await;
    use_tool(&murre, "look", "3").await;
    assert_eq!(murre.ok("server/sign_out", shop()).await["revoked"], true);
    assert!(authority.books().refresh.is_empty());
    murre.post("shop/look", json!({ "id": "4" })).await.is_refused("upstream_error", "needs a sign-in");
}

#[tokio::test]
async fn each_account_signs_in_for_itself_and_a_token_stays_with_its_address() {
    let (murre, authority, remote) = signed_in().await;
    let member = murre.member("member").await;
    murre.ok("server/share", json!({ "name": "shop", "accounts": ["member"] })).await;
    murre.post_as(&member, "shop/look", json!({ "id": "1" })).await.is_refused("upstream_error", "needs a sign-in");
    let back = way_back(&link(&murre, &member).await).await;
    murre.post("server/finish_sign_in", json!({ "address": back })).await.is_refused("conflict", "has been used");
    murre.post_as(&member, "server/finish_sign_in", json!({ "address": back })).await.data();
    murre.post_as(&member, "shop/look", json!({ "id": "2" })).await.data();
    assert_eq!(authority.books().access.len(), 2);

    let moved = murre.ok("server/update", json!({ "name": "shop", "url": format!("{}?moved", remote.url) })).await;
    assert_eq!(
        (&moved["signed_in"], &murre.ok("server/test", shop()).await["needs_sign_in"]),
        (&Value::Null, &json!(true))
    );
}

#[tokio::test]
async fn the_way_back_works_once_and_only_as_it_was_made() {
    let (murre, authority, _remote) = signed_in().await;
    let back = way_back(&link(&murre, OWNER).await).await;
    assert_eq!(browse(&format!("{back}0")).await.0, 403);
    assert_eq!([browse(&back).await.0, browse(&back).await.0], [200, 409]);

    let denied = way_back(&link(&murre, OWNER).await).await.replace("code=", "error=access_denied&x=");
    assert!(browse(&denied).await.1.contains("refused: access_denied"));
    let token = murre.ok("token/create", json!({ "name": "brief", "scopes": ["full"] })).await;
    let back = way_back(&link(&murre, text(&token["token"])).await).await;
    murre.ok("token/revoke", json!({ "id": token["id"] })).await;
    assert_eq!((browse(&back).await.0, authority.books().trades.len()), (403, 2));
    assert_eq!(
        murre.get("", "/oauth/client.json").await.body["redirect_uris"][0],
        format!("{}/oauth/callback", murre.url)
    );
}
