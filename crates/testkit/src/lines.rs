//! A bare connection, for saying just what a test wants to in a protocol of lines.

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::PATIENCE;

pub struct Lines(pub(crate) BufReader<TcpStream>);

impl Lines {
    pub async fn to(address: &str) -> Self {
        Self::try_to(address).await.unwrap_or_else(|| panic!("nothing listens on {address}"))
    }

    pub async fn try_to(address: &str) -> Option<Self> {
        assert!(address.starts_with("127.0.0.1:"), "{address} is not on loopback");
        let socket = TcpStream::connect(address).await.ok()?;
        socket.set_nodelay(true).ok()?;
        Some(Self(BufReader::new(socket)))
    }

    pub async fn write(&mut self, bytes: impl AsRef<[u8]>) {
        let _ = self.0.write_all(bytes.as_ref()).await;
    }

    /// With its end. Empty once the connection is closed.
    pub async fn line(&mut self) -> String {
        let mut line = Vec::new();
        let _ = timeout(PATIENCE, self.0.read_until(b'\n', &mut line)).await.expect("no line came");
        String::from_utf8_lossy(&line).into()
    }

    /// All that comes, up to a line that `is_last` or the end.
    pub async fn until(&mut self, is_last: impl Fn(&str) -> bool) -> String {
        let mut all = String::new();
        loop {
            let line = self.line().await;
            all += &line;
            if line.is_empty() || is_last(&line) {
                return all;
            }
        }
    }

    /// All that comes until it holds `words`, or the end.
    pub async fn until_holds(&mut self, words: &str) -> String {
        let mut all = Vec::new();
        while !String::from_utf8_lossy(&all).contains(words) {
            let reading = timeout(PATIENCE, self.0.read_until(b'>', &mut all)).await;
            if reading.unwrap_or_else(|_| panic!("{words} did not come")).unwrap_or(0) == 0 {
                break;
            }
        }
        String::from_utf8_lossy(&all).into()
    }

    /// Says a line of SMTP, and returns the reply.
    pub async fn smtp(&mut self, line: impl AsRef<[u8]>) -> String {
        self.write([line.as_ref(), b"\r\n"].concat()).await;
        self.until(|line| line.get(3..4) != Some("-")).await
    }

    /// Gives a command of IMAP, and returns all that it is answered with.
    pub async fn imap(&mut self, command: &str) -> String {
        self.write(format!("t {command}\r\n")).await;
        self.until(|line| line.starts_with("t ")).await
    }
}
