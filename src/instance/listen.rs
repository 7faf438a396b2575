//! Finding a port to listen on.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use murre_base::text::quote;
use murre_base::{Error, Result};
use tokio::net::{TcpListener, TcpSocket};

/// The first that is free.
pub const PORTS: [u16; 3] = [8799, 18799, 28799];
const BACKLOG: u32 = 4096;

pub struct Listener {
    pub(super) socket: TcpListener,
    pub(super) port: u16,
    /// At which this machine reaches it.
    pub address: String,
}

impl Listener {
    pub async fn bind(listen: Option<&str>) -> Result<Self> {
        let candidates: Vec<SocketAddr> = match listen {
            None => PORTS.map(|port| (Ipv4Addr::LOCALHOST, port).into()).into(),
            Some(text) => {
                let full = text.parse::<u16>().map_or(text.into(), |port| format!("127.0.0.1:{port}"));
                let found = tokio::net::lookup_host(full).await.map_err(|error| {
                    Error::invalid(format!("{} is no address to listen on: {error}", quote(text)))
                        .hint("write it like 127.0.0.1:8799")
                });
                found?.take(1).collect()
            }
        };
        let mut causes = Vec::new();
        for candidate in candidates {
            match listen_on(candidate) {
                Ok((socket, mut address)) => {
                    if address.ip().is_unspecified() {
                        address.set_ip(if address.is_ipv4() {
                            Ipv4Addr::LOCALHOST.into()
                        } else {
                            Ipv6Addr::LOCALHOST.into()
                        });
                    }
                    return Ok(Self { socket, port: address.port(), address: format!("http://{address}") });
                }
                Err(error) => causes.push(format!("{candidate}: {error}")),
            }
        }
        Err(Error::conflict(format!("cannot listen on {}", causes.join("; ")))
            .hint("stop what has the port, or pick another with --listen"))
    }
}

fn listen_on(address: SocketAddr) -> std::io::Result<(TcpListener, SocketAddr)> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    let bound = socket.local_addr()?;
    Ok((socket.listen(BACKLOG)?, bound))
}
