//! SMTP: taking mail from other servers and from mail clients, and handing it on.

mod client;
pub mod data;
mod server;
mod submit;

pub use client::{Client, Reply};
pub use server::serve;
pub use submit::Submit;

/// Of submission: with STARTTLS, and with TLS.
pub const PORTS: (u16, u16) = (587, 465);
