//! What requests cost as the stored data grows.

use std::cell::Cell;

use futures_util::future::join_all;
use murre_testkit::{Murre, client};
use serde_json::{Value, json};

use crate::load::{CLIENTS, Cost, alternate, turn, turns};
use crate::seed;
use crate::setup::{self, size};

/// In the smaller instance. Ten times as many are still within an account's limits.
const EVENTS: usize = 3000;
const OTHER_ITEMS: usize = 1500;
const RUNS: usize = 3000;
const EVENTS_IN_A_FILE: usize = 5000;

/// The three tabs of Activity, the record under filters that nothing fits, and the other long lists.
const PAGES: [&str; 11] = [
    "/away",
    "/spending",
    "/activity",
    "/activity?decision=denied",
    "/activity?since=2001-01-01&until=2001-01-02",
    "/inbox",
    "/calendar",
    "/notes",
    "/tasks",
    "/contacts",
    "/files",
];

struct Filled {
    murre: Murre,
    cookie: String,
}

/// Two instances, of which one has ten times the other's events, other items, threads and audit records.
pub async fn tenfold() {
    let sides = [fill(1).await, fill(10).await];
    let report = |what: &str, costs: Vec<Cost>| {
        println!("{what}: {}\n    at ten times the data: {}", costs[0], costs[1].against(costs[0]));
    };
    let client = client();
    for path in PAGES {
        let pass = async |Filled { murre, cookie }: &Filled| {
            let show = async |_| {
                let page = client.get(format!("{}{path}", murre.url)).header("cookie", cookie).send().await.unwrap();
                assert_eq!(page.status(), 200, "{path}");
                page.bytes().await.unwrap();
            };
            Cost::of(murre, 1, size(40), show).await
        };
        report(&format!("page {path}"), alternate(&sides, pass).await);
    }
    let added = Cell::new(0);
    for (place, (operation, _)) in additions(0).into_iter().enumerate() {
        let input = || additions(added.replace(added.get() + 1) + 1)[place].1.take();
        let pass = async |Filled { murre, .. }: &Filled| {
            Cost::of(murre, 1, size(60), async |_| drop(murre.ok(operation, input()).await)).await
        };
        report(operation, alternate(&sides, pass).await);
    }
}

fn additions(n: usize) -> [(&'static str, Value); 5] {
    [
        ("calendar/add", json!({ "title": "Dentist", "start": "2020-03-02T09:30" })),
        ("notes/add", json!({ "text": "The key is under the mat." })),
        ("tasks/add", json!({ "title": "Return the ladder" })),
        ("contacts/add", json!({ "name": format!("Neighbour {n}") })),
        ("files/put", json!({ "path": format!("list-{n}.txt"), "text": "Milk" })),
    ]
}

async fn fill(times: usize) -> Filled {
    let mut murre = setup::with_shop().await;
    // What an agent has changed, inside and outside, lies behind all of its reads.
    murre.ok("agent/update", json!({ "name": "assistant", "approval": "full" })).await;
    for n in 0..5 {
        let script = format!("call notes_add {{\"text\": \"Refund {n}\"}}\ncall shop_refund {{\"id\": \"{n}\"}}");
        assert_eq!(murre.ask(&script).await["text"], format!("refund {n}: ok"));
    }
    let run = turn(&murre, None, 0).await;
    seed::copy_run(&mut murre, &run, 1..size(RUNS) * times).await;
    for (operation, input) in additions(0) {
        murre.ok(operation, input).await;
    }
    for table in ["notes", "tasks", "contacts", "files"] {
        seed::copy_item(&murre.database, table, size(OTHER_ITEMS) * times);
    }
    let event = |n: &usize| {
        let day = format!("{}{:02}{:02}", 2000 + n % 20, 1 + n / 20 % 12, 1 + n / 240 % 28);
        format!("BEGIN:VEVENT\nUID:{n}\nSUMMARY:Meeting {n}\nDTSTART:{day}T090000Z\nEND:VEVENT\n")
    };
    for numbers in (0..size(EVENTS) * times).collect::<Vec<_>>().chunks(EVENTS_IN_A_FILE) {
        let text = format!("BEGIN:VCALENDAR\n{}END:VCALENDAR\n", numbers.iter().map(event).collect::<String>());
        assert_eq!(murre.ok("calendar/import", json!({ "text": text })).await["added"], numbers.len());
    }
    let is_indexed = async || murre.database.cells("SELECT id FROM pending_words LIMIT 1").is_empty();
    murre_testkit::until("the events' words are made", is_indexed).await;
    seed::tidy(&murre.database);
    Filled { cookie: setup::sign_in(&murre).await, murre }
}

pub async fn messages() {
    let mut murre = setup::with_shop().await;
    let run = turn(&murre, None, 0).await;
    for copies in [1..500, 500..size(50_000)] {
        let messages = 2 * copies.end;
        seed::copy_run(&mut murre, &run, copies).await;
        let page = async |_| assert!(murre.ok("inbox/list", json!({ "limit": 50 })).await["threads"][49].is_object());
        println!("inbox page with {messages} messages: {}", Cost::of(&murre, 1, size(500), page).await);
        let search = async |n| {
            let found = murre.ok("inbox/search", json!({ "query": seed::rare_word(n + 1) })).await;
            assert!(found["hits"][0].is_object());
        };
        println!("search with {messages} messages: {}", Cost::of(&murre, 1, size(200), search).await);
        turns(&murre, CLIENTS, size(100)).await;
        println!("turn with {messages} messages: {}", turns(&murre, CLIENTS, size(1000)).await);
    }
}

/// The model is shown as much of either thread. The short ones grow from 60 messages to 140 while they are measured.
pub async fn long_thread() {
    let murre = setup::with_shop().await;
    murre.ok("agent/update", json!({ "name": "clerk", "history_messages": 40 })).await;
    let grow = async |messages: usize| {
        let thread = turn(&murre, None, 0).await["thread"].take();
        for n in 1..messages / 2 {
            turn(&murre, Some(&thread), n).await;
            murre.model.forget();
        }
        thread
    };
    let long = size(3000);
    for (threads, messages) in [(join_all((0..5).map(|_| grow(60))).await, 100), (vec![grow(long).await], long)] {
        let next = async |n| drop(turn(&murre, Some(&threads[n % threads.len()]), n).await);
        println!("turn in a thread of {messages} messages: {}", Cost::of(&murre, 1, size(200), next).await);
    }
}
