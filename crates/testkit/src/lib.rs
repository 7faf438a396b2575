//! What Murre's tests run against: databases, a scripted model, an MCP server, and the real binary.
//!
//! Everything listens on loopback. Failing here is panicking, since only tests call it.
#![allow(clippy::unwrap_used)]

mod collector;
mod database;
mod instance;
mod lines;
pub mod mail;
pub mod mcp;
pub mod model;
pub mod outside;
pub mod phone;
pub mod shop;
pub mod slack;
mod terminal;

use std::time::{Duration, Instant};

use axum::Router;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

pub use collector::Collector;
pub use database::Database;
pub use instance::{Murre, OWNER, Output, Reply};
pub use lines::Lines;
pub use model::Model;
pub use outside::Outside;
pub use shop::Shop;
pub use terminal::Terminal;

/// Long enough for a loaded machine. It only bounds how long a failing test takes.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Waits until `holds`.
pub async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let begun = Instant::now();
    while !holds().await {
        assert!(begun.elapsed() < PATIENCE, "timed out waiting until {what}");
        tokio::time::sleep((begun.elapsed() / 100).min(Duration::from_millis(10))).await;
    }
}

/// Checks that the file at `path`, from the project's root, is `text`. With `UPDATE_SNAPSHOT=1` it is made so.
pub fn snapshot(path: &str, text: &str) {
    if std::env::var_os("UPDATE_SNAPSHOT").is_some() {
        std::fs::write(path, text).unwrap();
    }
    let kept = std::fs::read_to_string(path).unwrap();
    let first = kept.lines().zip(text.lines()).find(|(old, new)| old != new);
    assert!(kept == text, "{path} has changed: {first:#?}. If that is meant, run this with UPDATE_SNAPSHOT=1");
}

/// An HTTP server that lasts as long as this does.
pub struct Served {
    pub url: String,
    _task: AbortOnDropHandle<()>,
}

pub async fn serve(routes: Router) -> Served {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    Served { url, _task: AbortOnDropHandle::new(tokio::spawn(async { axum::serve(listener, routes).await.unwrap() })) }
}

/// A PDF of one page with one line, for the stand-ins to serve.
pub fn pdf(line: &str) -> Vec<u8> {
    let drawing = format!("BT /F 12 Tf 72 720 Td ({line}) Tj ET");
    let font = "<< /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >>";
    let objects = [
        "<< /Type /Catalog /Pages 2 0 R >>".to_owned(),
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>".to_owned(),
        format!(
            "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents 4 0 R /Resources << /Font {font} >> >>"
        ),
        format!("<< /Length {} >>\nstream\n{drawing}\nendstream", drawing.len()),
    ];
    let mut file = "%PDF-1.4\n".to_owned();
    let mut table = "xref\n0 5\n0000000000 65535 f \n".to_owned();
    for (object, number) in objects.iter().zip(1..) {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    format!("{file}{table}trailer\n<< /Size 5 /Root 1 0 R >>\nstartxref\n{}\n%%EOF\n", file.len()).into_bytes()
}

/// A client that never goes through a proxy.
pub fn client() -> reqwest::Client {
    murre_base::http::client(&"http://127.0.0.1".parse().unwrap()).unwrap()
}

/// Opens a link as a browser would, on loopback alone. Returns the last page's status and text.
pub async fn browse(link: &str) -> (u16, String) {
    let mut url: reqwest::Url = link.parse().unwrap();
    loop {
        assert!(matches!(url.host_str(), Some("127.0.0.1" | "localhost")), "{url} is not on loopback");
        let response = client().get(url.clone()).send().await.unwrap();
        match response.headers().get("location") {
            Some(next) => url = url.join(next.to_str().unwrap()).unwrap(),
            None => return (response.status().as_u16(), response.text().await.unwrap()),
        }
    }
}
