//! Operations as MCP's tools, and their results.

use std::collections::HashSet;
use std::pin::pin;
use std::time::Duration;

use murre_agent::runs;
use murre_base::{Error, Kind, Result};
use murre_connectors::Readable;
use murre_documents::PageImage;
use murre_gate::{Declaration, Effect, Events, Hangup, Request, alias_of};
use serde_json::{Value, json};

use super::Client;

pub struct Call {
    pub name: String,
    pub arguments: Value,
    pub events: Option<Events>,
    pub hangup: Hangup,
    pub wait_limit: Option<Duration>,
}

impl Client {
    pub async fn list(&self) -> Result<Vec<Value>> {
        let reachable = self.app.gate.reachable(self.caller.clone()).await;
        let exposed = self.exposed().await?;
        if self.agents_only && exposed.is_empty() {
            return Err(
                Error::conflict("no agent is exposed to this token").hint("run: murre agent expose --agent NAME")
            );
        }
        let run = reachable
            .iter()
            .find(|it| it.alias == alias_of::<murre_agent::Ask, _>())
            .and_then(|ask| ask.extras.get("outputSchema"))
            .cloned();
        let agents = exposed.into_iter().map(|enrolment| super::agents::definition(enrolment, run.clone()));
        // A server's tool that was allowed later keeps a name against an agent, as it does in a call.
        let mut names = HashSet::new();
        let others = reachable.into_iter().filter(|it| !self.agents_only && is_tool(it)).map(definition);
        Ok(others.chain(agents).filter(|tool| names.insert(tool["name"].to_string())).collect())
    }

    /// An error is one of the protocol. What a model could mend is a result with `isError`.
    pub async fn perform(&self, call: Call) -> Result<Value> {
        let tool = self.app.gate.reached(&self.caller, &call.name).filter(|_| !self.agents_only);
        if tool.as_ref().is_some_and(|tool| !is_tool(tool)) {
            return Err(Error::missing("tool", &call.name).hint("it is a resource or a prompt"));
        }
        if tool.is_none()
            && let Some(enrolment) = self.exposed().await?.into_iter().find(|it| it.tool_name == call.name)
        {
            return self.ask(enrolment, call).await.or_else(failure);
        }
        let name = call.name.clone();
        let result = if self.agents_only {
            let unknown = Error::missing("tool", &name).hint("tools/list shows the exposed agents");
            self.app
                .gate
                .call(self.caller.clone(), Request { arguments: Err(unknown), ..Request::new(&name, Value::Null) })
                .await
        } else {
            self.through_gate(call).await
        };
        match (result, tool) {
            (Ok(mut data), Some(tool)) if tool.is_built_in() => {
                let images = PageImage::take_from(&mut data).into_iter();
                let images =
                    images.map(|image| json!({ "type": "image", "mimeType": image.mime_type, "data": image.data }));
                let content: Vec<_> = [text(data.to_string())].into_iter().chain(images).collect();
                Ok(json!({ "content": content, "structuredContent": data }))
            }
            (Ok(result), _) => Ok(result),
            (Err(error), None) if matches!(error.kind, Kind::NotFound | Kind::Forbidden) => {
                Err(Error { kind: Kind::NotFound, ..error })
            }
            (Err(error), _) => failure(error),
        }
    }

    /// Cancelling the call that began a run cancels the run. Only hanging up does not.
    pub async fn through_gate(&self, Call { name, arguments, events, hangup, wait_limit }: Call) -> Result<Value> {
        let gate = &self.app.gate;
        let is_object = arguments.is_object();
        let arguments =
            Some(arguments).filter(|_| is_object).ok_or_else(|| Error::invalid("the arguments are not a JSON object"));
        let request = Request { arguments, events, hangup: Some(hangup.clone()), ..Request::new(&name, Value::Null) };
        let mut calling = pin!(crate::traces::within(self.parent.clone(), gate.call(self.caller.clone(), request)));
        let data = match tokio::time::timeout(wait_limit.unwrap_or(Duration::MAX), &mut calling).await {
            Ok(data) => data,
            Err(_) => {
                hangup.stop_waiting();
                calling.await
            }
        }?;
        if name == alias_of::<murre_agent::Ask, _>() && hangup.is_cancelled() {
            return gate
                .call(self.caller.clone(), Request::new(&alias_of::<runs::Cancel, _>(), json!({ "id": data["run"] })))
                .await;
        }
        Ok(data)
    }
}

fn is_tool(declaration: &Declaration) -> bool {
    Readable::among(&declaration.extras).is_none()
}

/// The hints say what the person said of a tool, whatever its server says.
/// Clients refuse a whole list for one odd schema.
fn definition(tool: Declaration) -> Value {
    let is_built_in = tool.output.is_some();
    let Declaration { alias, description, effect, mut input, mut extras, .. } = tool;
    input["type"] = "object".into();
    extras.retain(|field, value| match field.as_str() {
        "title" => value.is_string(),
        "outputSchema" => value["type"] == "object",
        "icons" => value.is_array(),
        _ => value.is_object(),
    });
    let mut tool =
        Value::from_iter([("name", alias.into()), ("description", description.into()), ("inputSchema", input)]);
    extras.into_iter().for_each(|(field, value)| tool[field] = value);
    let hints = &mut tool["annotations"];
    hints["readOnlyHint"] = (effect == Effect::Read).into();
    hints["destructiveHint"] = (effect == Effect::Irreversible).into();
    if is_built_in {
        tool["annotations"]["openWorldHint"] = (tool["name"] == alias_of::<murre_agent::Ask, _>()).into();
    }
    tool
}

pub fn text(text: String) -> Value {
    Value::from_iter([("type", "text".to_owned()), ("text", text)])
}

fn failure(error: Error) -> Result<Value> {
    match error.kind {
        _ if error.lacking.is_some() => Err(error),
        Kind::InternalError => Err(error),
        kind => Ok(json!({ "content": [text(format!("{kind}: {}", error.with_hint()))], "isError": true })),
    }
}
