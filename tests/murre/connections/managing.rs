//! Adding and editing a server.

use super::*;

#[tokio::test]
async fn an_entry_past_a_rule_is_refused_with_its_cause() {
    let murre = start().await;
    let many: Value = (0..65).map(|n| (format!("V{n}"), "x")).collect();
    let cases = [
        (json!({ "name": "My Shop" }), "lowercase letters"),
        (json!({ "name": "mail" }), "call it mail-mcp"),
        (json!({ "command": "npx -y shop" }), "give the program alone, \"npx\""),
        (json!({ "args": vec!["x"; 65] }), "more than 64"),
        (json!({ "env": many }), "more than 64"),
        (json!({ "env": { "murre_data": "x" } }), "reserved"),
        (json!({ "url": "https://shop.example" }), "not both"),
        (json!({ "command": null, "url": "http://shop.example" }), "plain http"),
    ];
    for (change, words) in cases {
        let mut entry = json!({ "name": "shop", "command": "node" });
        entry.as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
        murre.post("server/add", entry).await.is_refused("invalid_arguments", words);
    }
    let spaced = murre.home.path().join("my shell");
    std::os::unix::fs::symlink("/bin/bash", &spaced).unwrap();
    murre.connect_as(json!({ "name": "shop", "command": spaced, "args": murre.shop.entry()["args"] }), grants()).await;

    let all: Value = (0..100).map(|n| (format!("s{n}"), json!({ "command": "node" }))).collect();
    let imported = murre.ok("server/import", json!({ "text": json!({ "mcpServers": all }).to_string() })).await;
    assert_eq!(column(&imported["skipped"], "name"), ["s99"]);
    assert_holds(&imported["skipped"], "at most 100 servers");
}

#[tokio::test]
async fn an_edit_keeps_blank_values_deletes_missing_ones_and_turns_the_server_off() {
    let mut murre = prepare().await;
    murre.set("SHOP_KEY", "from-outside").boot().await;
    let file = murre.home.path().join("seen");
    let mut entry = murre.shop.entry_after(&format!("echo \"$A $B $C $D\" >{}", file.display()));
    entry["env"] =
        json!({ "A": "first-secret", "B": "second-secret", "C": "${SHOP_KEY}/${env:SHOP_KEY}/${input:shop-key}" });
    murre.connect_as(entry, grants()).await;
    let update = async |env: Value| murre.ok("server/update", json!({ "name": "shop", "env": env })).await;
    assert_eq!(update(json!({ "A": "", "B": "", "C": "" })).await["enabled"], true);
    let edited = update(json!({ "A": "", "C": "", "D": "third-secret" })).await;
    assert_eq!((&edited["enabled"], &edited["env_keys"]), (&json!(false), &json!(["A", "C", "D"])));
    murre.post("server/enable", shop()).await.is_refused("conflict", "has not been tested");
    murre.ok("server/test", shop()).await;
    assert_eq!(
        std::fs::read_to_string(file).unwrap(),
        "first-secret  from-outside/from-outside/from-outside third-secret\n"
    );
    murre.ok("server/enable", shop()).await;
    assert_eq!(use_tool(&murre, "look", "1").await, "look 1: ok");
    let kept = murre.database.dump() + &murre.log();
    assert!(!kept.contains("-secret") && !kept.contains("from-outside"));
}
