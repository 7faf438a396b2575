//! Data folders of earlier releases, which `tests/upgrade` keeps.

use std::path::{Path, PathBuf};

use murre_testkit::until;

use super::*;

const FILES: [&str; 2] = ["murre.db", "secret.key"];

pub fn install_data_folder(murre: &Murre, kept: &Path) -> Fixture {
    murre.database.clear();
    fs::create_dir(murre.data()).unwrap();
    for file in FILES {
        fs::copy(kept.join(file), murre.data().join(file)).unwrap();
    }
    serde_json::from_slice(&fs::read(kept.join("expected.json")).unwrap()).unwrap()
}

/// On PostgreSQL, each is moved there first.
#[tokio::test]
async fn every_kept_data_folder_opens_whole() {
    let new = std::env::var_os("KEEP_DATA_FOLDER").map(|name| Path::new("tests/upgrade").join(name));
    if let Some(new) = new.filter(|folder| !folder.exists()) {
        keep(&new).await;
    }
    let all: Vec<PathBuf> = fs::read_dir("tests/upgrade").unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!all.is_empty());
    for kept in all {
        let mut it = fixture::prepare().await;
        let fixture = install_data_folder(&it, &kept);
        if it.database.url().is_some() {
            it.operator(&["migrate", "--to-postgres"]).await.is(0, "Everything is in PostgreSQL");
            put_back(&it);
            it.operator(&["migrate", "--to-postgres"]).await.is(1, "has Murre's tables already");
        }
        it.boot().await;
        fixture.assert_intact_in(&it).await;
        // A server that was shared then can be taken back now.
        let shared = it.ok("group/shares", json!({ "name": "shop" })).await["shares"][0].take();
        assert_eq!((&shared["accounts"], &shared["shared_with"]), (&json!(["member"]), &json!(["member"])));
        it.ok("server/share", json!({ "name": "shop", "accounts": [] })).await;
        assert_eq!(it.post_as(&fixture.member, "server/list", json!({})).await.data()["servers"], json!([]));
    }
}

#[tokio::test]
async fn what_the_first_release_stored_is_indexed_anew() {
    let mut murre = fixture::prepare().await;
    install_data_folder(&murre, Path::new("tests/upgrade/0.1.0"));
    if murre.database.url().is_some() {
        murre.operator(&["migrate", "--to-postgres"]).await.is(0, "Everything is in PostgreSQL");
    }
    murre.boot().await;
    until("all is indexed", async || murre.database.cells("SELECT id FROM pending_words").is_empty()).await;
    let mut wanted = vec![("note", "tromso".to_owned())];
    for (kind, operation, list, field) in [
        ("task", "tasks/list", "tasks", "title"),
        ("contact", "contacts/find", "contacts", "name"),
        ("file", "files/list", "files", "path"),
    ] {
        wanted.push((kind, column(&murre.ok(operation, json!({})).await[list], field).remove(0)));
    }
    let events = murre.ok("calendar/list", json!({ "from": "2999-01-01" })).await;
    wanted.push(("event", column(&events["events"], "title").remove(0)));
    wanted.push(("message", "seen".into()));
    for (kind, query) in wanted {
        let found = murre.ok("recall/search_all", json!({ "query": query, "limit": 50 })).await;
        assert!(column(&found["hits"], "kind").contains(&kind.to_owned()), "{query}: {found}");
    }
    assert_holds(&murre.ok("mail/search", json!({ "query": "blabaer" })).await["mails"], "Blåbær");
}

fn put_back(murre: &Murre) {
    fs::rename(murre.data().join("murre.db.moved"), murre.data().join("murre.db")).unwrap();
}

async fn keep(folder: &Path) {
    let (mut it, fixture) = Fixture::start().await;
    it.stop().await;
    it.operator(&["admin", "rotate-key"]).await.is(0, "");
    fs::create_dir(folder).unwrap();
    it.database.execute(&format!("PRAGMA page_size = 1024; VACUUM INTO '{}/murre.db'", folder.display()));
    fs::copy(it.data().join("secret.key"), folder.join("secret.key")).unwrap();
    fs::write(folder.join("expected.json"), format!("{}\n", json!(fixture))).unwrap();
}

#[tokio::test]
async fn an_upgrade_copies_a_sqlite_database_before_it_migrates() {
    let mut murre = start().await;
    murre.ok("notes/add", json!({ "text": "from before" })).await;
    murre.stop().await;
    let copies = |murre: &Murre| -> Vec<_> {
        let all = fs::read_dir(murre.data()).unwrap().map(|entry| entry.unwrap().path());
        all.filter(|path| path.to_str().unwrap().contains("murre.db.before-")).collect()
    };
    murre.operator(&["migrate"]).await.is(0, "up to date");
    assert!(copies(&murre).is_empty());

    murre.database.execute("DROP TABLE task_words; DROP TABLE IF EXISTS task_words_new");
    murre.database.execute("DROP TABLE tasks; DELETE FROM migrations WHERE feature = 'tasks'");
    murre.boot().await;
    murre.ok("tasks/add", json!({ "title": "from after" })).await;
    murre.stop().await;
    if murre.database.url().is_none() {
        let copy = &copies(&murre)[0];
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&fs::metadata(copy).unwrap()) & 0o077, 0);
        let bytes = String::from_utf8_lossy(&fs::read(copy).unwrap()).into_owned();
        assert!(bytes.contains("from before") && !bytes.contains("CREATE TABLE tasks"));
    }
}
