//! The MCP endpoint: Streamable HTTP in both eras. Its tools are the catalogue's, and every call goes to the gate.
//!
//! It keeps no session. The id that an older client is given only tells its requests from another client's.

pub mod access;
mod agents;
mod in_flight;
mod notifications;
mod origin;
mod readables;
mod tools;
mod wire;

use std::convert::Infallible;
use std::net::SocketAddr;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{ConnectInfo, State};
use axum::http::header::ACCEPT;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{FutureExt, StreamExt, stream};
use murre_base::secrets::random_hex;
use murre_connectors::{HANDSHAKES, Readable, mirror};
use murre_gate::{Caller, alias_of};
use serde_json::{Value, json};

use crate::{App, VERSION, arguments};
use notifications::Notifier;
use tools::Call;
use wire::{Fault, Message, SESSION};

pub use in_flight::InFlight;

pub const AGENTS_PATH: &str = "/mcp/agents";

/// How the endpoint presents itself.
#[derive(Clone, Default)]
pub struct Profile {
    /// `murre`, unless given.
    pub name: Option<String>,
    pub instructions: Option<String>,
    /// If given, these exposed agents are all that is offered.
    pub only: Option<Vec<String>>,
}

/// One request, and who it is from.
#[derive(Clone)]
struct Client {
    app: App,
    caller: Caller,
    agents_only: bool,
    /// The span that the request is part of.
    parent: murre_base::traces::Parent,
}

pub async fn post(
    State(app): State<App>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    uri: Uri,
    headers: HeaderMap,
    body: Body,
) -> Response {
    let received = async {
        origin::check(&app.gate, &headers)?;
        let caller = access::identify(&app, peer, &uri, &headers).await?;
        Ok::<_, Fault>((caller, Message::parse(&arguments::body(body).await?)?))
    };
    let (caller, mut message) = match received.await {
        Ok(received) => received,
        Err(fault) => return access::with_challenge(&app.gate, &uri, &headers, fault.respond(&Value::Null)),
    };
    let agents_only = uri.path() == AGENTS_PATH || app.options.mcp.only.is_some();
    let parent = crate::traces::parent(&app, &headers, &message.params()["_meta"]);
    let client = Client { app, caller, agents_only, parent };
    let id = message.id().clone();
    if let Err(fault) = message.settle_era(&headers) {
        return fault.respond(&id);
    }
    client.answer(message, &headers).await.unwrap_or_else(|fault| fault.respond(&id))
}

/// There is no stream of notifications apart from a request's own, and no session to end.
pub async fn other(State(app): State<App>, headers: HeaderMap) -> Response {
    match origin::check(&app.gate, &headers) {
        Ok(()) => (StatusCode::METHOD_NOT_ALLOWED, [("allow", "POST")], "POST JSON-RPC here\n").into_response(),
        Err(error) => Fault::from(error).respond(&Value::Null),
    }
}

impl Client {
    async fn answer(self, message: Message, headers: &HeaderMap) -> Result<Response, Fault> {
        let session = headers.get(SESSION).and_then(|id| id.to_str().ok()).unwrap_or_default();
        let sender = format!("{} {session:.100}", self.caller.token());
        let in_flight = &self.app.in_flight;
        let result = match (message.method(), message.is_stateless) {
            _ if message.id().is_null() || message.method().is_empty() => {
                if message.method() == "notifications/cancelled" {
                    in_flight.cancel(&sender, &message.params()["requestId"]);
                }
                return Ok(StatusCode::ACCEPTED.into_response());
            }
            ("initialize", false) => {
                let asked = HANDSHAKES.into_iter().find(|version| message.params()["protocolVersion"] == *version);
                let mut greeting = self.greeting();
                greeting["protocolVersion"] = asked.unwrap_or(HANDSHAKES[0]).into();
                greeting["serverInfo"] = self.identity();
                return Ok(([(SESSION, &random_hex()[..32])], message.respond(greeting)).into_response());
            }
            ("server/discover", true) => {
                let mut greeting = self.greeting();
                greeting["supportedVersions"] = wire::versions();
                greeting["_meta"] = json!({ wire::SERVER_INFO: self.identity() });
                message.cacheable(greeting)
            }
            ("ping", false) => json!({}),
            ("logging/setLevel", false) => {
                in_flight.set_level(
                    sender,
                    notifications::level(&message.params()["level"])
                        .ok_or(Fault::invalid_params("`level` is no level"))?,
                );
                json!({})
            }
            ("tools/list", _) if !message.params()["cursor"].is_null() => {
                return Err(Fault::invalid_params("the list has one page"));
            }
            ("tools/list", _) => {
                message.cacheable(json!({ "tools": self.list().await.map_err(|error| message.fault(error))? }))
            }
            ("tools/call", _) => return self.call(message, headers, sender).await,
            _ if self.agents_only => return Err(message.unknown_method()),
            ("resources/read" | "prompts/get", _) => return self.call(message, headers, sender).await,
            ("completion/complete", _) => {
                self.complete(message.params()).await.map_err(|error| message.fault(error))?
            }
            (method, _) => {
                let kind = Readable::listed_by(method).ok_or_else(|| message.unknown_method())?;
                if !message.params()["cursor"].is_null() {
                    return Err(Fault::invalid_params("the list has one page"));
                }
                message.cacheable(self.list_readables(kind).await)
            }
        };
        Ok(message.respond(result))
    }

    fn identity(&self) -> Value {
        json!({ "name": self.app.options.mcp.name.as_deref().unwrap_or("murre"), "version": VERSION })
    }

    fn greeting(&self) -> Value {
        let usual = "Murre runs agents. agent_ask sends one a message, and run_wait picks up a run that is not over. \
                     A run that is waiting needs the person's yes in Murre, which you cannot give.";
        let mut greeting = json!({ "capabilities": { "tools": {}, "logging": {} } });
        for capability in ["resources", "prompts", "completions"].into_iter().filter(|_| !self.agents_only) {
            greeting["capabilities"][capability] = json!({});
        }
        let usual = (self.app.gate.reached(&self.caller, &alias_of::<murre_agent::Ask, _>()).is_some()
            && !self.agents_only)
            .then_some(usual);
        if let Some(instructions) = self.app.options.mcp.instructions.as_deref().or(usual) {
            greeting["instructions"] = instructions.into();
        }
        greeting
    }

    /// The call has a task of its own, so that it reaches its end and its record when the client hangs up.
    async fn call(self, mut message: Message, headers: &HeaderMap, sender: String) -> Result<Response, Fault> {
        let method = message.method().to_owned();
        let field = if message.reads_resource() { "uri" } else { "name" };
        let name = message.params()[field].as_str().map(str::to_owned);
        let name = name.ok_or_else(|| Fault::invalid_params(&format!("the call has no `{field}`")))?;
        if let (true, Some(tool)) =
            (message.is_stateless && method == "tools/call", self.app.gate.reached(&self.caller, &name))
        {
            wire::check_headers(mirror::mismatch(
                headers,
                murre_connectors::STATELESS,
                &message.json,
                Some(&tool.input),
            ))?;
        }
        let takes_stream =
            headers.get(ACCEPT).is_some_and(|accept| accept.to_str().is_ok_and(|it| it.contains("text/event-stream")));
        let level = if message.is_stateless {
            notifications::level(message.meta("logLevel"))
        } else {
            self.app.in_flight.level(&sender)
        };
        let notifier = Notifier::wanted(&message.params()["_meta"]["progressToken"], level).filter(|_| takes_stream);
        let (events, received) = notifier.is_some().then(crate::backlog::channel).unzip();
        let guard = self.app.in_flight.begin(sender, message.id());
        let call = Call {
            name,
            arguments: message.take_arguments(),
            events,
            hangup: guard.hangup.clone(),
            wait_limit: preferred_wait(headers),
        };
        let calling = self.app.calls.clone().spawn(async move {
            match method.as_str() {
                "resources/read" => self.read_resource(call).await,
                "prompts/get" => self.get_prompt(call).await,
                _ => self.perform(call).await,
            }
        });
        let id = message.id().clone();
        let answer = async move {
            let result = calling.await.unwrap_or_else(|_| Err(murre_base::Error::internal("see Murre's log")));
            drop(guard);
            result.map(|result| message.answer(result)).map_err(|error| message.fault(error))
        };
        let Some((mut notifier, received)) = notifier.zip(received) else {
            return Ok(crate::reply::exact_json(&answer.await?));
        };
        let mut notes = received.filter_map(move |event| std::future::ready(notifier.of(&event))).boxed();
        // With nothing to tell, the answer keeps its status.
        let Some(first) = notes.next().await else { return Ok(crate::reply::exact_json(&answer.await?)) };
        let last = answer.map(move |answer| answer.unwrap_or_else(|fault| fault.message(&id)));
        let all = stream::iter([first]).chain(notes).chain(last.into_stream());
        let events =
            all.map(|message| Ok::<_, Infallible>(Event::default().data(murre_base::json::to_string(&message))));
        Ok(([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::default())).into_response())
    }
}

/// RFC 7240's `Prefer: wait=SECONDS`. A client that gives up sooner than a run ends still gets the run's id.
fn preferred_wait(headers: &HeaderMap) -> Option<Duration> {
    headers
        .get("prefer")?
        .to_str()
        .ok()?
        .strip_prefix("wait=")?
        .parse::<u16>()
        .ok()
        .map(|it| Duration::from_secs(it.into()))
}
