//! What the gate judges of an engine's own doings. These operations do nothing: that one returns is the engine's leave.
//! They are apart so that a yes can be remembered for one kind alone.

use murre_base::Result;
use murre_gate::{Area, Context, Effect, Operation, Operations, Spec};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Engines;

pub fn operations() -> Operations<Engines> {
    Operations::default().with::<Prompt>().with::<Ask<0>>().with::<Ask<1>>().with::<Ask<2>>().with::<Ask<3>>()
}

const KINDS: [(&str, Effect); 4] = [
    ("engine/read", Effect::Read),
    ("engine/edit", Effect::Write),
    ("engine/execute", Effect::Write),
    ("engine/use", Effect::Write),
];

#[derive(Serialize, JsonSchema)]
struct Given {
    allowed: bool,
}

/// Hands the run's message to an engine.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "it is for the record")]
struct Prompt {
    model: String,
}

impl Operation<Engines> for Prompt {
    const SPEC: Spec = Spec::model("engine/prompt", Effect::Read, Area::Engine).thinking();
    type Output = Given;

    async fn call(self, _: &Engines, _: &Context) -> Result<Given> {
        Ok(Given { allowed: true })
    }
}

/// Lets an engine use one of its own tools, in its sandbox.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "they are for the person and the record")]
struct Ask<const KIND: usize> {
    title: String,
    input: Value,
    changes: Option<Value>,
}

impl<const KIND: usize> Operation<Engines> for Ask<KIND> {
    const SPEC: Spec = Spec::model(KINDS[KIND].0, KINDS[KIND].1, Area::Engine);
    type Output = Given;

    async fn call(self, engines: &Engines, cx: &Context) -> Result<Given> {
        engines.computers.open(cx.account(), cx.is_marked() && Self::SPEC.effect == Effect::Write).await?;
        Ok(Given { allowed: true })
    }
}
