//! The one error type: a kind, a cause in words, and a hint at what to do.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What failed, why, and what to do about it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Error {
    #[serde(rename = "code")]
    pub kind: Kind,
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    /// With `approval_required`: the approval that the call waits for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<String>,
    /// Set when the same request may succeed later: the seconds to wait first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_after: Option<u32>,
    /// The capabilities of an MCP client that a server's tool cannot do without.
    #[serde(skip)]
    pub lacking: Option<Box<serde_json::Value>>,
}

/// The kind picks the HTTP status and the exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "ErrorCode")]
pub enum Kind {
    InvalidArguments,
    Unauthenticated,
    PaymentRequired,
    Forbidden,
    ApprovalRequired,
    NotFound,
    Conflict,
    TooLarge,
    RateLimited,
    InternalError,
    UpstreamError,
    OutcomeUnknown,
}

impl Kind {
    pub fn status(self) -> reqwest::StatusCode {
        use reqwest::StatusCode;
        match self {
            Kind::InvalidArguments => StatusCode::BAD_REQUEST,
            Kind::Unauthenticated => StatusCode::UNAUTHORIZED,
            Kind::PaymentRequired => StatusCode::PAYMENT_REQUIRED,
            Kind::Forbidden | Kind::ApprovalRequired => StatusCode::FORBIDDEN,
            Kind::NotFound => StatusCode::NOT_FOUND,
            Kind::Conflict => StatusCode::CONFLICT,
            Kind::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Kind::RateLimited => StatusCode::TOO_MANY_REQUESTS,
            Kind::InternalError => StatusCode::INTERNAL_SERVER_ERROR,
            Kind::UpstreamError | Kind::OutcomeUnknown => StatusCode::BAD_GATEWAY,
        }
    }
}

impl Error {
    pub fn new(kind: Kind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), hint: None, approval: None, retry_after: None, lacking: None }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(Kind::InvalidArguments, message)
    }

    pub fn forbidden(message: impl Into<String>) -> Self {
        Self::new(Kind::Forbidden, message)
    }

    /// `there is no agent "x"`. The name comes from outside, so it is quoted and cut short.
    pub fn missing(what: &str, name: impl fmt::Display) -> Self {
        Self::new(Kind::NotFound, format!("there is no {what} {}", crate::text::quote(&name.to_string())))
    }

    pub fn conflict(message: impl Into<String>) -> Self {
        Self::new(Kind::Conflict, message)
    }

    pub fn internal(message: impl Into<String>) -> Self {
        Self::new(Kind::InternalError, message)
    }

    pub fn upstream(message: impl Into<String>) -> Self {
        Self::new(Kind::UpstreamError, message)
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    pub fn retry_after(mut self, seconds: u32) -> Self {
        self.retry_after = Some(seconds);
        self
    }

    /// Whether the database failed in a way that passes. A commit that ends so may have been made all the same.
    pub fn is_outage(&self) -> bool {
        self.kind == Kind::InternalError && self.retry_after.is_some()
    }

    /// The cause and the hint, for a place that holds one line of text.
    pub fn with_hint(&self) -> String {
        self.hint.as_ref().map_or(self.message.clone(), |hint| format!("{}; {hint}", self.message))
    }

    /// Puts what was being done in front of the cause.
    pub fn during(mut self, what: impl fmt::Display) -> Self {
        self.message = format!("{what}: {}", self.message);
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// For our own JSON, where a failure is a bug or a damaged record. Others' JSON gets a message of its own.
impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::internal(format!("a record could not be encoded or decoded: {error}"))
    }
}
