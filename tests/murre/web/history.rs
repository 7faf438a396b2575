//! Undo, history, the trash and conflicts, on the pages.

use super::*;

const UNDO: &str = "/do/history/undo";
/// It undoes the undo.
const REDO: &str = UNDO;

impl Browser {
    /// Presses the page's first button that posts to `action`.
    pub(super) async fn press(&self, path: &str, action: &str) -> Reply {
        self.save(action, &self.load(path, action).await, &[]).await
    }

    async fn text_of_note(&self) -> Value {
        self.murre.ok("notes/read", json!({ "id": 1 })).await["text"].take()
    }

    /// An agent overwrites a note. Returns the path of its thread.
    async fn with_edited_note() -> (Self, String) {
        let browser = Self::start().await;
        browser.murre.ok("notes/add", json!({ "title": "Tides", "text": "six" })).await;
        let run = browser.murre.ask(r#"call notes_edit {"id": 1, "text": "<b>seven</b>"}"#).await;
        (browser, format!("/threads/{}", text(&run["thread"])))
    }
}

#[tokio::test]
async fn a_run_is_undone_and_redone_in_its_thread_any_number_of_times() {
    let (browser, thread) = Browser::with_edited_note().await;
    let html = browser.show(&thread).await;
    assert!(html.contains("Changed the note “Tides”") && html.contains("<ins>text: &lt;b&gt;seven"), "{html}");
    for (action, left) in [(UNDO, "six"), (REDO, "<b>seven</b>")].repeat(3) {
        let pressed = browser.press(&thread, action).await;
        assert_eq!(pressed.status, 200, "{}", pressed.body);
        assert_eq!(browser.text_of_note().await, left);
    }
}

#[tokio::test]
async fn neither_undo_nor_redo_destroys_a_later_edit() {
    let (browser, thread) = Browser::with_edited_note().await;
    browser.murre.ok("notes/edit", json!({ "id": 1, "text": "eight" })).await;
    assert_holds(&browser.press(&thread, UNDO).await.body["error"], "changed later");
    assert_eq!(browser.press("/history?kind=note&item=1", UNDO).await.status, 200);
    assert_eq!(browser.press(&thread, UNDO).await.status, 200);
    browser.murre.ok("notes/edit", json!({ "id": 1, "text": "nine" })).await;
    assert_eq!(browser.press(&thread, REDO).await.status, 409);
    assert_eq!(browser.text_of_note().await, "nine");
}

#[tokio::test]
async fn the_away_page_has_agents_changes_and_links_each_outside_write_to_its_rule() {
    let (browser, _) = Browser::with_edited_note().await;
    let murre = &browser.murre;
    let rule = json!({ "agent": "assistant", "tool": "shop/refund", "targets": { "id": ["*"] } });
    let rule = murre.ok("approval/remember", rule).await;
    let run = murre.ask(&(call("refund", "7") + &call("look", "7"))).await;
    let link = format!("href=\"/rules/{}\"", text(&rule["id"]));
    let html = browser.show("/away").await;
    assert!(html.contains("Changed the note") && html.contains("shop/refund") && html.contains(&link), "{html}");
    assert!(!html.contains("Added the note") && !html.contains("shop/look"), "{html}");
    let html = browser.show(&format!("/threads/{}", text(&run["thread"]))).await;
    assert!(html.contains("1 call went outside") && html.contains(&link) && !html.contains(UNDO), "{html}");
    murre.cli(&["history", "outside"]).await.is(0, "shop/refund").is(0, text(&rule["id"]));
    murre.cli(&["history", "undo", "--run", text(&run["run"])]).await.is(0, "stay done:\nshop/refund");

    murre.database.execute("UPDATE changes SET time = time - 2 * 86400000");
    assert!(!browser.show("/away").await.contains("Changed the note"));
    assert_eq!(browser.press("/away?hours=72", UNDO).await.status, 200);
    assert_eq!(browser.text_of_note().await, "six");
}

#[tokio::test]
async fn each_try_with_an_unknown_outcome_is_listed_with_its_own_answer() {
    let browser = Browser::start().await;
    let murre = &browser.murre;
    let answers = async || column(&murre.ok("history/outside", json!({})).await["calls"], "answer");
    let run = murre.decide(&murre.ask(&call_then("refund", "7", "die")).await, "allow").await;
    assert_eq!(answers().await, ["null"]);
    let run = murre.decide(&run, "retry").await;
    assert_eq!(answers().await, ["null", "retry"]);
    assert_eq!(murre.decide(&run, "happened").await["status"], "done");
    assert_eq!(answers().await, ["happened", "retry"]);

    let html = browser.show("/away").await;
    assert!(html.contains("you said it happened") && html.contains("you said to run it again"), "{html}");
    murre.cli(&["history", "outside"]).await.is(0, "you said it happened").is(0, "you said to run it again");
    assert_eq!(column(&murre.records(json!({ "run": run["run"] })).await.into(), "outcome"), ["unknown", "unknown"]);
}

#[tokio::test]
async fn a_run_with_several_changes_is_undone_whole_from_the_away_page_or_in_part_from_its_thread() {
    let browser = Browser::start().await;
    let murre = &browser.murre;
    murre.ok("notes/add", json!({ "text": "six" })).await;
    let script = [r#"call notes_edit {"id": 1, "text": "seven"}"#, r#"call tasks_add {"title": "Stray"}"#].join("\n");
    murre.ask(&script).await;
    assert_eq!(browser.press("/away", UNDO).await.status, 200);
    assert_eq!(browser.text_of_note().await, "six");
    assert_eq!(murre.ok("tasks/list", json!({})).await["tasks"], json!([]));

    let run = murre.ask(&script).await;
    let html = browser.show(&format!("/threads/{}", text(&run["thread"]))).await;
    let changes = murre.ok("history/list", json!({ "run": run["run"] })).await["changes"].take();
    for id in [&changes[0]["id"], &changes[1]["id"]] {
        assert!(html.contains(&format!("name=\"id:json\" value=\"{id}\"")), "{html}");
    }
}

#[tokio::test]
async fn a_conflict_leaves_out_what_was_undone_before_the_form_was_opened() {
    let (browser, thread) = Browser::with_edited_note().await;
    assert_eq!(browser.press(&thread, UNDO).await.status, 200);
    let stale = browser.load("/notes/1", "/do/notes/edit").await;
    browser.murre.ok("notes/edit", json!({ "id": 1, "text": "eight" })).await;
    let refused = browser.save("/do/notes/edit", &stale, &[("text", "Mine")]).await;
    let html = text(&refused.body["remedy"]["html"]);
    assert!(html.contains("eight") && !html.contains("seven"), "{html}");
}

#[tokio::test]
async fn a_paired_phone_undoes_and_restores_but_erases_nothing() {
    let (browser, _) = Browser::with_edited_note().await;
    browser.murre.ok("tasks/add", json!({ "title": "Paint" })).await;
    browser.murre.ok("tasks/delete", json!({ "id": 1 })).await;
    let erase = browser.load("/trash", "/do/history/erase").await;
    let code = browser.murre.ok("account/pair", json!({})).await["code"].take();
    let paired = send(&browser.murre, "/pair", &[("code", text(&code))]).await;
    let phone = Browser { murre: browser.murre, cookie: cookie(&paired).into() };
    for path in ["/trash", "/history?kind=note&item=1", "/history?kind=task&item=1"] {
        let html = phone.show(path).await;
        assert!(
            html.contains("/do/history/") && !html.contains("history/erase") && !html.contains("empty_trash"),
            "{html}"
        );
    }
    assert_eq!(phone.save("/do/history/erase", &erase, &[]).await.status, 403);
    assert_eq!(phone.press("/trash", "/do/history/restore").await.status, 200);
    assert_eq!(phone.press("/away", UNDO).await.status, 200);
    assert_eq!(phone.text_of_note().await, "six");
}

#[tokio::test]
async fn every_edit_form_shows_what_came_between_and_saves_over_it_only_when_told_to() {
    let browser = Browser::start().await;
    let murre = &browser.murre;
    murre.ok("notes/add", json!({ "text": "First" })).await;
    murre.ok("tasks/add", json!({ "title": "First" })).await;
    murre.ok("calendar/add", json!({ "title": "First", "start": "2040-03-01" })).await;
    murre.ok("contacts/add", json!({ "name": "First" })).await;
    murre.ok("schedule/create", json!({ "prompt": "First", "at": "2040-03-01 09:00" })).await;
    let by_id = json!({ "id": 1 });
    for (path, operation, field, key) in [
        ("/notes/1", "notes/edit", "text", &by_id),
        ("/tasks/1", "tasks/edit", "title", &by_id),
        ("/calendar/1", "calendar/edit", "title", &by_id),
        ("/contacts/1", "contacts/edit", "name", &by_id),
        ("/schedules", "schedule/edit", "prompt", &by_id),
        ("/agent?name=assistant", "agent/update", "instructions", &json!({ "name": "assistant" })),
    ] {
        let action = match operation {
            "agent/update" => "/agent".into(),
            "tasks/edit" => "/tasks/edit".into(),
            _ => format!("/do/{operation}"),
        };
        let stale = browser.load(path, &action).await;
        let mut meanwhile = key.clone();
        meanwhile[field] = "<i>Theirs".into();
        let theirs = murre.ok(operation, meanwhile).await["version"].to_string();
        let refused = browser.save(&action, &stale, &[(field, "Mine")]).await;
        assert_holds(&refused.body["error"], "while you were editing");
        assert_holds(&refused.body["remedy"]["html"], "&lt;i&gt;Theirs</ins>");
        assert_holds(&refused.body["remedy"]["html"], &format!("name=\"version:json\" value=\"{theirs}\""));
        assert!(!browser.show(path).await.contains("Mine"), "{path}");

        let saved = browser.save(&action, &stale, &[(field, "Mine"), ("version:json", &theirs)]).await;
        let form = browser.load(path, &action).await;
        assert!(
            form.contains("Mine") && form.contains(&format!("\"version:json\" value=\"{}\"", saved.body["version"]))
        );
    }
    let stale = browser.load("/notes/1", "/do/notes/edit").await;
    murre.ok("notes/delete", by_id).await;
    assert_holds(&browser.save("/do/notes/edit", &stale, &[("text", "Mine")]).await.body["error"], "Someone deleted");
}

#[tokio::test]
async fn an_upload_offers_to_replace_a_file_but_not_a_folder() {
    let browser = Browser::start().await;
    browser.murre.ok("files/put", json!({ "path": "logs/a.txt", "text": "old" })).await;
    let upload = async |path: &str, replace: &str| {
        let fields = [("path", path), ("base64", "bmV3"), ("size:json", "3"), ("replace:json", replace)];
        browser.save("/files/upload", "", &fields).await
    };
    let refused = upload("logs", "").await;
    assert!(refused.status == 409 && refused.body["remedy"].is_null());
    assert_holds(&upload("logs/a.txt", "").await.body["remedy"]["question"], "Replace it?");
    assert_eq!(upload("logs/a.txt", "true").await.status, 200);
    assert_eq!(browser.murre.ok("files/read", json!({ "path": "logs/a.txt" })).await["text"], "new");
}
