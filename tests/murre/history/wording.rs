//! History says what happened in the person's words, and by the person's clock.

use super::*;

#[tokio::test]
async fn renames_undos_and_refusals_are_told_as_what_they_are() {
    let murre = in_oslo_at(NOW).await;
    let summary = async || newest_change(&murre).await["summary"].take();
    murre.ok("notes/add", json!({ "title": "Tides", "text": "six" })).await;
    let added = newest_change(&murre).await;
    murre.ok("notes/edit", json!({ "id": 1, "title": "Ebb" })).await;
    assert_eq!(summary().await, "Renamed the note “Tides” to “Ebb”");
    let renamed = newest_change(&murre).await;
    let refused = murre.post("history/undo", json!({ "id": added["id"] })).await;
    refused.is_refused("conflict", " on Mon 1 Mar 2027, 09:0");
    assert!(!refused.body.to_string().contains("tok_"), "{}", refused.body);

    let undone = undo(&murre, &renamed).await;
    assert_eq!(summary().await, "Undid a change to the note “Ebb”, now “Tides”");
    assert_eq!(
        column(&json!(changes(&murre, json!({})).await), "undone_by"),
        ["null", &undone["id"].to_string(), "null"]
    );
    undo(&murre, &added).await;
    assert_eq!(summary().await, "Took back the note “Tides”");
    murre.ok("history/restore", json!({ "kind": "note", "item": 1 })).await;
    assert_eq!(summary().await, "Restored the note “Tides”");
    murre.ok("notes/edit", json!({ "id": 1, "title": "Flood", "text": "nine" })).await;
    assert_eq!(summary().await, "Changed the note “Tides”, now “Flood”");

    murre.ok("calendar/add", json!({ "title": "Swim", "start": "2027-03-04T07:00" })).await;
    assert_holds(&newest_change(&murre).await["difference"], "+start: Thu 4 Mar 2027, 07:00\n");
    for (rule, words) in [
        ("daily", "every day"),
        ("FREQ=WEEKLY;INTERVAL=2;BYDAY=MO,TH;COUNT=10", "every 2 weeks, on Monday and Thursday, 10 times"),
        ("FREQ=MONTHLY;BYDAY=-1FR;UNTIL=20271231", "every month, on the last Friday, until Fri 31 Dec 2027"),
        (
            "FREQ=YEARLY;BYMONTH=3;BYMONTHDAY=-2,12,22",
            "every year, in Mar, on the 2nd last, 12th and 22nd day of the month",
        ),
    ] {
        murre.ok("calendar/edit", json!({ "id": 1, "repeat": rule })).await;
        assert_holds(&newest_change(&murre).await["difference"], &format!("+repeat: {words}"));
    }
}

#[tokio::test]
async fn since_takes_a_day_by_the_persons_clock_and_an_unknown_run_is_not_found() {
    let murre = in_oslo_at("2027-03-01T23:30:00Z").await;
    murre.ok("notes/add", json!({ "text": "After midnight in Oslo" })).await;
    for (since, found) in [("2027-03-02", 1), ("2027-03-03", 0), ("2027-03-02T00:45", 0), ("2027-03-01T23:00:00Z", 1)] {
        assert_eq!(changes(&murre, json!({ "since": since })).await.len(), found, "{since}");
    }
    for operation in ["history/list", "history/outside"] {
        murre.post(operation, json!({ "since": "lately" })).await.is_refused("invalid_arguments", "no date or time");
        murre.post(operation, json!({ "run": "run_unknown" })).await.is_refused("not_found", "run");
    }
}

#[tokio::test]
async fn calls_that_went_outside_come_newest_first_whether_they_are_sealed_or_not() {
    let mut murre = prepare().await;
    murre.set_clock("2027-03-01T08:00:00Z");
    murre.boot().await;
    murre
        .connect(
            "full",
            json!([{ "name": "look", "effect": "read" }, { "name": "refund" }, { "name": "erase", "effect": "write" }]),
        )
        .await;
    let write = async |murre: &Murre, numbers: std::ops::Range<usize>| {
        let one = |n: usize| format!("and shop_{} {{\"id\":\"{n}\"}}\n", ["refund", "erase"][n % 2]);
        let run =
            murre.ask(&(numbers.map(one).collect::<String>().replacen("and", "call", 1) + &call("look", "0"))).await;
        assert_eq!(run["text"], "look 0: ok");
    };
    write(&murre, 0..4).await;
    murre.set_clock("2027-03-02T08:00:00Z");
    for first in (4..52).step_by(12) {
        write(&murre, first..first + 12).await;
    }
    murre.ok("audit/head", json!({})).await;
    write(&murre, 52..56).await;

    for (since, oldest) in [("2027-03-01", 0), ("2027-03-02", 4)] {
        let first = murre.ok("history/outside", json!({ "since": since })).await;
        let second = murre.ok("history/outside", json!({ "since": since, "cursor": first["next"] })).await;
        let listed = [column(&first["calls"], "arguments"), column(&second["calls"], "arguments")].concat();
        assert_eq!(listed, (oldest..56).rev().map(|n| format!("{{\"id\":\"{n}\"}}")).collect::<Vec<_>>());
        assert!(second["next"].is_null());
    }
}
