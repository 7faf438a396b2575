//! Exposed agents as tools. A call to one is an `agent/ask` by the same caller.

use murre_agent::{Enrolment, Enrolments, Run, Status, enrolments, runs};
use murre_base::{Error, Result};
use murre_gate::{TypedRequest, alias_of};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Client;
use super::tools::{Call, text};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Input {
    input: String,
    thread: Option<String>,
}

/// `run` is the schema of a run.
pub fn definition(enrolment: Enrolment, run: Option<Value>) -> Value {
    let properties = json!({
        "input": { "type": "string", "description": "What to ask." },
        "thread": { "type": "string", "description": "From an earlier result, to go on with that conversation." },
    });
    json!({
        "name": enrolment.tool_name,
        "description": enrolment.description,
        "inputSchema": { "type": "object", "properties": properties, "required": ["input"], "additionalProperties": false },
        "outputSchema": enrolment.output_schema.map(Value::from).or(run),
        "annotations": { "readOnlyHint": false, "destructiveHint": false, "openWorldHint": true },
    })
}

impl Client {
    /// Those that this caller may ask.
    pub async fn exposed(&self) -> Result<Vec<Enrolment>> {
        if self.app.gate.reached(&self.caller, &alias_of::<murre_agent::Ask, _>()).is_none() {
            return Ok(Vec::new());
        }
        let listing = TypedRequest::new(enrolments::List {});
        let Enrolments { mut enrolments } = self.app.gate.call_typed(self.caller.clone(), listing).await?;
        enrolments.retain(|it| self.app.options.mcp.only.as_ref().is_none_or(|only| only.contains(&it.tool_name)));
        Ok(enrolments)
    }

    pub async fn ask(&self, enrolment: Enrolment, call: Call) -> Result<Value> {
        let Input { input, thread } = Input::deserialize(&call.arguments).map_err(|error| {
            Error::invalid(error.to_string()).hint(r#"the tool takes {"input": "…"}, and perhaps a "thread""#)
        })?;
        // Models fill an optional text with a blank one.
        let thread = thread.filter(|thread| !thread.is_empty());
        let (name, arguments) = match input.trim() {
            // Where only agents are offered, there is no `run_wait` to call.
            run if is_run_id(run) && thread.is_none() => (alias_of::<runs::Wait, _>(), json!({ "id": run })),
            _ => (
                alias_of::<murre_agent::Ask, _>(),
                json!({ "agent": enrolment.agent, "prompt": input, "thread": thread }),
            ),
        };
        let data = self.through_gate(Call { name, arguments, ..call }).await?;
        let run = Run::deserialize(&data)?;
        if run.agent != enrolment.agent {
            return Err(Error::missing("run of this agent", run.run));
        }
        let pick_up = match self.agents_only {
            true => format!("call this tool with the input {}", run.run),
            false => format!("call run_wait with the id {}", run.run),
        };
        let said = match run.status {
            Status::Done => run.text,
            Status::Queued | Status::Running => format!("The agent is still at work. For its answer, {pick_up}"),
            Status::Waiting => match run.second_person {
                Some(group) => {
                    format!(
                        "The agent waits for the yes of a second person, in the group {group}. After that, {pick_up}"
                    )
                }
                None => format!("The agent waits for the person's yes in Murre. After that, {pick_up}"),
            },
            Status::Failed => {
                format!("The run failed: {}", run.error.map(|error| error.with_hint()).unwrap_or_default())
            }
            Status::Cancelled => "The run was cancelled.".into(),
        };
        let mut result = json!({ "content": [text(said), text(format!("(thread: {})", run.thread))] });
        // A result that is no error must fit the tool's output schema.
        match enrolment.output_schema.map_or(Some(data), |_| run.output.map(Value::from)) {
            Some(output) if !matches!(run.status, Status::Failed | Status::Cancelled) => {
                result["structuredContent"] = output
            }
            _ => result["isError"] = true.into(),
        }
        Ok(result)
    }
}

fn is_run_id(text: &str) -> bool {
    text.strip_prefix("run_").is_some_and(|digits| digits.len() == 32 && digits.chars().all(|c| c.is_ascii_hexdigit()))
}
