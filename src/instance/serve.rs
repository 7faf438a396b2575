//! `murre serve`: listening, working, and stopping without cutting a call short.

use std::collections::HashMap;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use murre_agent::THREAD_JOB;
use murre_base::text::quote;
use murre_base::{Error, Result};
use tokio::net::{TcpListener, TcpSocket};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::timeout;
use tokio_util::task::TaskTracker;

use super::settings::GRACE;
use super::{Claim, Instance};
use crate::folder::{self, Folder};

/// The first that is free.
pub const PORTS: [u16; 3] = [8799, 18799, 28799];
const BACKLOG: u32 = 4096;

pub async fn serve(listen: Option<&str>) -> Result<()> {
    tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false).log_internal_errors(false).init();
    let listen_for =
        |kind| signal(kind).map_err(|error| Error::internal(format!("signals cannot be handled: {error}")));
    let (mut terminate, mut interrupt) = (listen_for(SignalKind::terminate())?, listen_for(SignalKind::interrupt())?);
    let mut signalled = async || tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} };

    let claim = Claim::take(Folder::find()?)?;
    let (listener, address) = bind(listen).await?;
    let instance = Instance::open(claim, address.clone()).await?;
    let Instance { gate, invitation, runtime, connectors, dispatcher, stopping, stopped, claim, .. } = instance;
    gate.recover().await?;
    connectors.configure(claim.folder.read_typed(folder::CONFIG)).await?;
    if claim.lock.is_some() {
        claim.folder.write(folder::ADDRESS, &address)?;
    }
    tracing::info!("listening on {address}, with the data folder {}", claim.folder);
    if let Some(link) = invitation {
        crate::cli::say(format_args!("To sign in from elsewhere, once: murre login {}", link.expose()));
    }

    let workers = TaskTracker::new();
    workers.spawn(dispatcher.run(
        HashMap::from([(THREAD_JOB, runtime.worker(&gate))]),
        workers.clone(),
        stopping.clone(),
    ));
    let mut server = tokio::spawn(murre_server::serve(listener, gate.clone(), stopping.clone()));
    tokio::select! { () = signalled() => {}, () = gate.keep_up() => {}, () = connectors.keep_up() => {} }

    let grace = gate.settings.seconds(&GRACE);
    tracing::info!("stopping: calls under way have {} seconds, or until a second signal", grace.as_secs());
    stopping.cancel();
    workers.close();
    let finishing = async {
        workers.wait().await;
        stopped.cancel();
        let _ = (&mut server).await;
    };
    let finished =
        tokio::select! { finished = timeout(grace, finishing) => finished.is_ok(), () = signalled() => false };
    if finished {
        let _ = timeout(Duration::from_secs(3), connectors.close()).await;
    } else {
        // Left as a crash would leave them. Disconnecting would turn a read that can be repeated into a failure.
        tracing::warn!("some calls were still under way; their runs go on at the next start");
        stopped.cancel();
        let _ = timeout(Duration::from_millis(500), server).await;
    }
    let _ = timeout(Duration::from_secs(3), gate.seal()).await;
    Ok(())
}

/// The listener, and the address at which this machine reaches it.
async fn bind(listen: Option<&str>) -> Result<(TcpListener, String)> {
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
            Ok((listener, mut address)) => {
                if address.ip().is_unspecified() {
                    address.set_ip(if address.is_ipv4() {
                        Ipv4Addr::LOCALHOST.into()
                    } else {
                        Ipv6Addr::LOCALHOST.into()
                    });
                }
                return Ok((listener, format!("http://{address}")));
            }
            Err(error) => causes.push(format!("{candidate}: {error}")),
        }
    }
    Err(Error::conflict(format!("cannot listen on {}", causes.join("; ")))
        .hint("stop what has the port, or pick another with --listen"))
}

fn listen_on(address: SocketAddr) -> std::io::Result<(TcpListener, SocketAddr)> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    let bound = socket.local_addr()?;
    Ok((socket.listen(BACKLOG)?, bound))
}
