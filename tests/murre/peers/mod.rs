//! Other people's software. `scripts/test` installs it, and runs these tests with it on PATH.

mod channels;
mod clients;
mod documents;
mod mail;
mod servers;
mod slack;

use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;

use murre_testkit::Output;

use crate::*;

/// A file of `tests/peers`, where it was installed.
pub fn peer(file: &str) -> PathBuf {
    PathBuf::from(std::env::var("MURRE_TEST_PEERS").expect("scripts/test sets MURRE_TEST_PEERS")).join(file)
}

/// For a program that cannot pick a port and say which. It is below those that the system hands out, which another
/// test could be given while the program starts.
fn free_address() -> SocketAddr {
    let bind = || TcpListener::bind(("127.0.0.1", fastrand::u16(10_000..18_000)));
    std::iter::repeat_with(bind).take(100).find_map(Result::ok).unwrap().local_addr().unwrap()
}

/// Runs a program in the instance's home folder, and returns what it prints.
pub async fn run(murre: &Murre, program: &str, args: &[&str], input: &str) -> String {
    Output::of(&mut murre.program(program.as_ref(), args), input).await.is(0, "").stdout.clone()
}

/// Gives the listeners a certificate for `localhost` and `murre.test`, which is `cert.pem` in the home folder.
async fn with_certificate(murre: &mut Murre) {
    let words = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=localhost \
                 -addext subjectAltName=DNS:localhost,DNS:murre.test";
    run(murre, "openssl", &words.split(' ').collect::<Vec<_>>(), "").await;
    murre.set("MURRE_TLS_CERT", "cert.pem").set("MURRE_TLS_KEY", "key.pem");
}
