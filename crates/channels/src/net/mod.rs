//! Sockets for the protocols that are not HTTP: listening, connecting, TLS, and the limits on all of those.

mod dial;
mod holder;
mod listen;
pub mod proxy;
mod room;
pub mod tls;
mod wire;

pub use dial::{Dialled, Endpoint};
pub use holder::{Holder, Protocol, from_base64, plain};
pub use listen::{Connection, Door, Listeners, Listening, listen};
pub use room::{Held, Room};
pub use wire::Wire;
