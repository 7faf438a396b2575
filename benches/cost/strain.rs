//! One account sends inputs that are small and costly, while another keeps writing.

use futures_util::future::join_all;
use murre_testkit::model::stream;
use murre_testkit::shop::Act;
use murre_testkit::{Murre, OWNER, client};
use serde_json::{Value, json};

use crate::bystander::Bystander;
use crate::setup;

const NEVER: &str = "FREQ=MINUTELY;INTERVAL=5;BYMINUTE=1";

pub async fn run(murre: Murre) {
    let bystander = Bystander::at(&murre).await;
    schemas(&murre, &bystander).await;
    calendars(&murre, &bystander).await;
    pages(&murre, &bystander).await;
    results(&murre, &bystander).await;
}

async fn schemas(murre: &Murre, bystander: &Bystander<'_>) {
    let kind = |name: &str| {
        let children = json!({ "type": "array", "items": { "$ref": "#/$defs/block" } });
        json!({ "type": "object", "required": ["type"], "properties": { "type": { "const": name }, "children": children } })
    };
    let block = json!({ "anyOf": (["paragraph", "heading", "list", "item", "quote", "table"].map(kind)) });
    let tree =
        json!({ "type": "object", "properties": { "doc": { "$ref": "#/$defs/block" } }, "$defs": { "block": block } });
    let wrap = |inner, _| json!({ "type": "list", "children": [inner] });
    let typo = json!({ "doc": (0..12).fold(json!({ "type": "paragrph" }), wrap) });
    murre.shop.change_tools(|tools| tools[2]["inputSchema"] = tree.clone());
    murre.connect_as(named(murre.shop.entry(), "editor"), json!([{ "name": "erase" }])).await;
    bystander.watches("a typo 12 levels down", murre.post("editor/erase", typo.clone())).await;

    murre.ok("agent/create", json!({ "name": "writer", "output_schema": tree })).await;
    (0..3).for_each(|_| murre.model.next(stream(&[json!({ "content": typo.to_string() })], Some("stop"))));
    bystander.watches("the same in an answer", murre.ask_with("Write.", json!({ "agent": "writer" }))).await;

    for count in [200, 300] {
        let pattern =
            |at: usize| (format!("p{at}"), json!({ "pattern": format!(r"^\p{{L}}{{{}}}{at}$", 100 + at % 100) }));
        let agent = json!({ "name": "patterns", "output_schema": { "properties": (0..count).map(pattern).collect::<Value>() } });
        bystander.watches(&format!("a schema of {count} large patterns"), murre.post("agent/create", agent)).await;
    }
}

fn named(mut entry: Value, name: &str) -> Value {
    entry["name"] = name.into();
    entry
}

async fn calendars(murre: &Murre, bystander: &Bystander<'_>) {
    let schedule = || murre.post("schedule/create", json!({ "prompt": "x", "at": "09:00", "repeat": NEVER }));
    bystander.watches("200 repeat rules that never match", join_all((0..200).map(|_| schedule()))).await;

    let event =
        |uid: usize, more: &str| format!("BEGIN:VEVENT\nUID:{uid}\n{more}DTSTART:20300301T090000Z\nEND:VEVENT\n");
    let import = |events: String| {
        murre.post("calendar/import", json!({ "text": format!("BEGIN:VCALENDAR\n{events}END:VCALENDAR\n") }))
    };
    bystander
        .watches("the same in an import", import((0..200).map(|uid| event(uid, &format!("RRULE:{NEVER}\n"))).collect()))
        .await;
    let twins = event(1000, "") + &event(1000, "RECURRENCE-ID:20300301T090000Z\n");
    bystander.watches("one UID and RECURRENCE-ID, 20,000 times", import(twins.repeat(20_000))).await;

    let query = (0..32).map(|word| format!("w{word}")).collect::<Vec<_>>().join(" ");
    let long = json!({ "title": "x", "start": "2030-03-02", "details": "lorem ipsum ".repeat(8000) + &query });
    for _ in 0..300 {
        murre.ok("calendar/add", long.clone()).await;
    }
    let search = || murre.post("calendar/list", json!({ "query": query, "from": "2030-03-02" }));
    bystander.watches("two 32-word searches over 300 long events", join_all([search(), search()])).await;
}

async fn pages(murre: &Murre, bystander: &Bystander<'_>) {
    let client = client();
    let form = murre_base::http::Bytes::from("a&".repeat(2 << 20));
    let sign_in = || client.post(format!("{}/sign-in", murre.url)).header("murre-form", "1");
    bystander
        .watches("4 MiB to /sign-in, 200 times", join_all((0..200).map(|_| sign_in().body(form.clone()).send())))
        .await;

    let table = format!("{}|\n{}|\n{}\n", "|a".repeat(500), "|-".repeat(500), "a\n".repeat(520));
    murre.model.next(stream(&[json!({ "content": table.repeat(8) })], Some("stop")));
    let page = format!("{}/threads/{}", murre.url, murre.ask("Tables.").await["thread"].as_str().unwrap());
    let cookie = setup::sign_in(murre).await;
    let showing = async { client.get(page).header("cookie", cookie).send().await.unwrap().text().await.unwrap() };
    bystander.watches("24 KB of ragged tables", showing).await;

    let run = murre.begin("stall\nsay done").await;
    murre.model.stalled(1).await;
    let wait =
        || murre.request(OWNER, "run/wait").header("accept", "text/event-stream").json(&json!({ "id": run["run"] }));
    let readers = join_all((0..100).map(|_| wait().send())).await;
    murre.model.release();
    bystander.watches("100 stream readers that read nothing", murre.settled(&run)).await;
    drop(readers);
}

async fn results(murre: &Murre, bystander: &Bystander<'_>) {
    let nested = |depth: usize| "[".repeat(depth) + &"]".repeat(depth);
    let zeros = format!("[{}0]", "0,".repeat(15_000_000));
    let deep = nested(125);
    murre.shop.on(move |message| {
        let data = if message["params"]["arguments"]["id"].as_str()? == "zeros" { &zeros } else { &deep };
        let result = format!(r#"{{"content":[],"structuredContent":{{"a":{data}}}}}"#);
        Some(vec![Act::Write(format!("{{\"jsonrpc\":\"2.0\",\"id\":{},\"result\":{result}}}\n", message["id"]))])
    });
    bystander.watches("a 30 MB result of zeros", murre.ask(r#"call shop_look {"id":"zeros"}"#)).await;
    bystander.watches("a result 125 levels deep", murre.ask(r#"call shop_look {"id":"deep"}"#)).await;
    let call = format!(r#"call shop_refund {{"id":"1","deep":{}}}"#, nested(125));
    bystander.watches("arguments 126 levels deep", murre.ask(&call)).await;
}
