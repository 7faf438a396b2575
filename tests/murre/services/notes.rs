//! Notes: editing, searching and limits.

use crate::*;

#[tokio::test]
async fn a_note_is_found_by_what_it_holds_now() {
    let murre = start().await;
    let found =
        async |query: &str| column(&murre.ok("notes/search", json!({ "query": query })).await["notes"], "title");
    let note = murre.ok("notes/add", json!({ "text": "\u{feff}# Ferry\r\nPetrel, berth 12\r\n" })).await;
    assert_eq!((text(&note["title"]), text(&note["text"])), ("Ferry", "# Ferry\nPetrel, berth 12"));
    let words: String = (0..2000).map(|n| format!("w{n} ")).collect();
    let long = murre.ok("notes/add", json!({ "title": "Long", "text": words + "petrel" })).await;
    assert_eq!(found("PETREL").await, ["Ferry", "Long"]);

    murre.ok("notes/edit", json!({ "id": note["id"], "text": "Gannet", "append": "berth 9" })).await;
    assert_eq!((found("petrel").await, found("gannet").await), (vec!["Long".into()], vec!["Gannet".into()]));
    assert!(found("ferry").await.is_empty());
    assert_eq!(murre.ok("notes/read", json!({ "id": note["id"] })).await["text"], "Gannet\nberth 9");
    murre.ok("notes/delete", json!({ "id": long["id"] })).await;
    assert!(found("petrel").await.is_empty());
}

#[tokio::test]
async fn a_note_that_is_refused_changes_nothing() {
    let murre = start().await;
    let full = "é".repeat(100_000);
    let client = murre.token(&["service:notes", "write"]).await;
    let id = murre.ok("notes/add", json!({ "text": full })).await["id"].take();
    murre.post("notes/add", json!({ "text": " \n" })).await.is_refused("invalid_arguments", "empty");
    murre.post("notes/add", json!({ "text": full.clone() + "!" })).await.is_refused("invalid_arguments", "at most");
    murre.post("notes/edit", json!({ "id": id, "append": "more" })).await.is_refused("too_large", "100,000");
    murre
        .post_as(&client, "notes/edit", json!({ "id": id, "text": "" }))
        .await
        .is_refused("invalid_arguments", "delete");
    assert_eq!(murre.ok("notes/read", json!({ "id": id })).await["text"], full);
    assert_eq!(murre.ok("notes/list", json!({})).await["notes"].as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn appends_that_come_together_are_all_kept_and_found() {
    let murre = start().await;
    let id = murre.ok("notes/add", json!({ "text": "Berths" })).await["id"].take();
    let words: Vec<_> = (0..12).map(|number| format!("b{number}x")).collect();
    let append = |word| murre.ok("notes/edit", json!({ "id": id, "append": word }));
    futures_util::future::join_all(words.iter().map(append)).await;
    let found = murre.ok("notes/search", json!({ "query": words.join(" ") })).await;
    assert_eq!(column(&found["notes"], "title"), ["Berths"]);
}

#[tokio::test]
async fn the_limit_on_notes_holds_through_deleting_and_restoring() {
    let murre = start().await;
    murre.database.execute(
        "WITH RECURSIVE copies (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < 19998)
         INSERT INTO notes (account, title, created, updated, text) SELECT id, 'Old', 0, 0, '' FROM copies, accounts",
    );
    let add = async || murre.post("notes/add", json!({ "text": "New" })).await;
    let restore = async |item: i64| murre.post("history/restore", json!({ "kind": "note", "item": item })).await;
    add().await.data();
    add().await.data();
    add().await.is_refused("invalid_arguments", "at most 20000 notes");
    for id in 1..=3 {
        murre.ok("notes/delete", json!({ "id": id })).await;
    }
    add().await.data();
    restore(1).await.data();
    restore(2).await.data();
    restore(3).await.is_refused("invalid_arguments", "at most 20000 notes");
    add().await.is_refused("invalid_arguments", "at most 20000 notes");
}
