//! How the sender of a request says that it no longer wants the result.

use tokio_util::sync::CancellationToken;

#[derive(Clone)]
pub struct Hangup {
    cancelled: CancellationToken,
    left: CancellationToken,
    impatient: CancellationToken,
}

impl Default for Hangup {
    fn default() -> Self {
        let cancelled = CancellationToken::new();
        let left = cancelled.child_token();
        Self { impatient: left.child_token(), left, cancelled }
    }
}

impl Hangup {
    /// Stops a server's tool, whatever its effect.
    pub fn cancel(&self) {
        self.cancelled.cancel();
    }

    /// The sender is gone. A `read` is stopped; a write goes on, so that its outcome is on record.
    pub fn leave(&self) {
        self.left.cancel();
    }

    /// Whatever only waits for a run returns it as it is.
    pub fn stop_waiting(&self) {
        self.impatient.cancel();
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancelled.is_cancelled()
    }

    pub async fn waits_no_more(&self) {
        self.impatient.cancelled().await;
    }

    pub(crate) async fn stops(&self, is_read: bool) {
        if is_read { &self.left } else { &self.cancelled }.cancelled().await;
    }
}
