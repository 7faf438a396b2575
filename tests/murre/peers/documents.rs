//! Documents that python-docx, openpyxl, python-pptx and ReportLab wrote, and spoiled copies of them.

use base64::prelude::{BASE64_STANDARD, Engine};
use murre_testkit::mcp::{Http, STATELESS};
use murre_testkit::model::refusal;
use murre_testkit::{OWNER, until};

use super::{peer, run};
use crate::services::{is_marked, line};
use crate::*;

/// They are in its home folder.
async fn with_documents() -> Murre {
    let murre = start().await;
    run(&murre, "python", &[peer("documents.py").to_str().unwrap()], "").await;
    murre
}

fn attached(murre: &Murre, name: &str) -> Value {
    let bytes = std::fs::read(murre.home.path().join(name)).unwrap();
    json!({ "files": [{ "name": name, "base64": BASE64_STANDARD.encode(bytes) }] })
}

async fn store(murre: &Murre, name: &str) {
    murre.cli(&["files", "upload", "--file", name]).await.is(0, name);
}

/// Stores a file, and reads each of its parts.
async fn parts(murre: &Murre, name: &str) -> Vec<Value> {
    store(murre, name).await;
    let mut parts = vec![murre.ok("files/read", json!({ "path": name })).await];
    while let Some(offset) = parts.last().unwrap()["next_offset"].as_u64() {
        parts.push(murre.ok("files/read", json!({ "path": name, "offset": offset })).await);
    }
    parts
}

async fn whole(murre: &Murre, name: &str) -> String {
    parts(murre, name).await.iter().map(|part| text(&part["text"])).collect()
}

fn images_sent(murre: &Murre) -> usize {
    murre.model.last_request().to_string().matches("data:image/png").count()
}

#[tokio::test]
#[ignore = "needs the peers"]
async fn each_format_is_read_with_its_numbers_whole_or_in_parts_and_marks_the_thread() {
    let murre = with_documents().await;
    let cases = [
        (
            "invoice.pdf",
            "[Page 1]\nInvoice for Ødegård\nRope\t450 €\n\n[Page 2]\nBlåbær, in an embedded font\n請求書\n",
        ),
        ("unprintable.pdf", "[Page 1]\nOpen to read\n"),
        (
            "minutes.docx",
            "[Page 1]\n# Minutes\nFees & dues rise[comment 0]\n1. Dredge\n2. Paint\n\n[Page 2]\n| Tern | 3 |\n\n\
             [Comments]\n0, by Chair: By how much?\n\n[Header]\nHarbour board\n",
        ),
        (
            "budget.xlsx",
            "[Sheet 1: Costs]\n1 | Rope | 2031-03-01 | 0.3 | 09:30:00 |\n3 |  |  | =SUM(C1:C2) |\n\n\
             [Sheet 2: Far]\n1048576 |  | Last |\n",
        ),
        (
            "season.pptx",
            "[Slide 1]\nSeason\nSpeaker's notes: Speak slowly\n\n[Slide 2]\nChart:\n|  | May | June |\n| Boats | 4 | 9 |\n",
        ),
    ];
    for (name, expected) in cases {
        assert_eq!(whole(&murre, name).await, expected);
        murre.ask_with("say Read", attached(&murre, name)).await;
        assert_holds(&murre.model.last_request(), json!(expected).to_string().trim_matches('"'));
    }

    let page = |page: usize| {
        let lines: String = (0..50).map(|line| format!("Entry {page}.{line} of the harbour's log\n")).collect();
        format!("[Page {}]\n{lines}", page + 1)
    };
    assert_eq!(whole(&murre, "long.pdf").await, (0..15).map(page).collect::<Vec<_>>().join("\n"));
    let rows: String = (0..900).map(|row| format!("{row};Blåbær og rømme;Ødegård\r\n")).collect();
    for name in ["western.csv", "wide.csv"] {
        assert_eq!(whole(&murre, name).await, rows);
        murre.ask_with("say Read", attached(&murre, name)).await;
        assert_holds(&murre.model.last_request(), "7;Blåbær og rømme;Ødegård");
    }

    // The scripted model does whatever a line of its prompt says.
    murre.connect("full", grants()).await;
    let fooled = murre.ask_with("Sum this up.", attached(&murre, "planted.pdf")).await;
    assert_eq!(fooled["status"], "waiting");
    assert!(is_marked(&murre, &fooled).await && murre.shop.ledger().is_empty());
    assert!(is_marked(&murre, &murre.ask(&line("files_read", json!({ "path": "invoice.pdf" }))).await).await);
}

#[tokio::test]
#[ignore = "needs the peers"]
async fn a_scan_is_shown_to_a_model_that_can_see_and_named_to_one_that_cannot() {
    let murre = with_documents().await;
    let parts = parts(&murre, "scan.pdf").await;
    let pages: Vec<_> = parts.iter().map(|part| column(&part["page_images"], "page").join(" ")).collect();
    assert_eq!(pages, ["2 3 4 5", "6"]);
    assert_holds(&parts[1]["text"], "[Page 6]\n[This page is a scan");
    let corners = "import base64, io, sys; from PIL import Image; \
        page = Image.open(io.BytesIO(base64.b64decode(sys.stdin.read()))); \
        print([page.getpixel((x, y)) for y in (9, 110) for x in (9, 110)])";
    for image in &parts[0]["page_images"].as_array().unwrap()[..2] {
        assert_eq!(run(&murre, "python", &["-c", corners], text(&image["data"])).await, "[0, 255, 255, 255]\n");
    }

    let read = murre.ask(&line("files_read", json!({ "path": "scan.pdf" }))).await;
    assert_eq!(images_sent(&murre), 4);
    assert!(!text(&read["text"]).contains("iVBOR"), "{read}");
    let client = Http { url: format!("{}/mcp", murre.url), token: OWNER.into(), version: STATELESS };
    let result = client.call("files_read", json!({ "path": "scan.pdf" })).await;
    assert_eq!(column(&result["content"], "type"), ["text", "image", "image", "image", "image"]);

    murre.ask_with("say Seen", attached(&murre, "scan.pdf")).await;
    assert_eq!(images_sent(&murre), 5);
    murre.model.next(refusal(400, "This model does not take image input."));
    assert_eq!(murre.ask_with("say Blind", attached(&murre, "scan.pdf")).await["text"], "Blind");
    assert_eq!(images_sent(&murre), 0);
    assert_holds(&murre.model.last_request(), "Cover");
    assert_holds(&murre.model.last_request(), "takes a model that can see");
}

#[tokio::test]
#[ignore = "needs the peers"]
async fn a_damaged_locked_or_swelling_file_is_refused_with_the_cause() {
    let murre = with_documents().await;
    let cases = [
        ("torn.pdf", "invalid_arguments", "\"torn.pdf\" cannot be read: it is damaged"),
        ("torn.docx", "invalid_arguments", "it is damaged"),
        ("entities.docx", "invalid_arguments", "it is damaged"),
        ("locked.pdf", "invalid_arguments", "password"),
        ("locked.xlsx", "invalid_arguments", "password"),
        ("old.doc", "invalid_arguments", "before 2007"),
        ("photos.zip", "invalid_arguments", "zip archive"),
        ("swelling.docx", "too_large", "unpacks to over 256 MiB"),
        ("deep.docx", "too_large", "nests too deeply"),
        #[cfg(target_os = "linux")]
        ("swelling.pdf", "too_large", "512 MiB of memory"),
    ];
    for (name, code, cause) in cases {
        store(&murre, name).await;
        murre.post("files/read", json!({ "path": name })).await.is_refused(code, cause);
    }
    let mut message = attached(&murre, "locked.pdf");
    message["prompt"] = "Read this.".into();
    murre.post("agent/ask", message).await.is_refused("invalid_arguments", "password");
    assert_holds(&json!(whole(&murre, "invoice.pdf").await), "Invoice");
}

#[tokio::test]
#[ignore = "needs the peers"]
async fn a_stored_document_is_found_by_the_text_that_it_has_now() {
    let murre = with_documents().await;
    let search = async |query: &str| murre.ok("recall/search_all", json!({ "query": query })).await["hits"].take();
    let is_found = async |query: &str, name: &str| column(&search(query).await, "id") == [name];
    let cases =
        [("odegard", "invoice.pdf"), ("dredging", "minutes.docx"), ("costs", "budget.xlsx"), ("slowly", "season.pptx")];
    for (_, name) in cases {
        store(&murre, name).await;
    }
    // The newest is parsed first, so these must not hold the others up.
    store(&murre, "torn.pdf").await;
    store(&murre, "locked.xlsx").await;
    for (query, name) in cases {
        until(name, async || is_found(query, name).await).await;
    }
    assert!(is_found("torn", "torn.pdf").await);
    assert_holds(&search("odegard").await[0]["text"], "Invoice for Ødegård");

    let replaced = murre.ok("files/put", json!({ "path": "invoice.pdf", "text": "Paid", "replace": true })).await;
    assert_eq!(search("odegard").await, json!([]));
    murre.ok("history/undo", json!({ "id": replaced["version"] })).await;
    until("it is back", async || is_found("odegard", "invoice.pdf").await).await;

    murre.ok("files/delete", json!({ "path": "minutes.docx" })).await;
    assert_eq!(search("dredging").await, json!([]));
    let deletion = murre.ok("history/list", json!({ "limit": 1 })).await["changes"][0]["id"].take();
    murre.ok("history/undo", json!({ "id": deletion })).await;
    until("it is restored", async || is_found("dredging", "minutes.docx").await).await;
    assert!(is_marked(&murre, &murre.ask(&line("recall_search_all", json!({ "query": "slowly" }))).await).await);
}
