//! How an operation is declared.

use murre_base::Result;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Area, Context, Effect};

/// Anything callable. The type that implements it is its input, and that type's doc comments are its manual:
/// the API, OpenAPI, the CLI and the model's tool list all derive from this one declaration.
///
/// `State` is what its feature keeps in memory.
pub trait Operation<State: Sync = ()>: DeserializeOwned + JsonSchema + Send + 'static {
    const SPEC: Spec;
    type Output: Serialize + JsonSchema;

    /// Makes its change, if any, in one [`Context::commit`], and checks what is stored inside that commit:
    /// a repeated request runs this again, with the first commit's result standing in for the second.
    fn call(self, state: &State, cx: &Context) -> impl Future<Output = Result<Self::Output>> + Send;
}

#[derive(Clone, Copy)]
pub struct Spec {
    /// As `group/verb`.
    pub name: &'static str,
    pub effect: Effect,
    pub area: Area,
    pub surfaces: &'static [Surface],
    pub is_rare: bool,
}

impl Spec {
    /// An operation of the JSON API, and so of the CLI.
    pub const fn api(name: &'static str, effect: Effect, area: Area) -> Self {
        Self { name, effect, area, surfaces: &[Surface::Api], is_rare: false }
    }

    /// One that MCP clients are offered too. They never count as the person.
    pub const fn api_and_mcp(name: &'static str, effect: Effect, area: Area) -> Self {
        Self { name, effect, area, surfaces: &[Surface::Api, Surface::Mcp], is_rare: false }
    }

    /// A service's, on every road. MCP clients are offered nothing that is past the stop line.
    pub const fn service(name: &'static str, effect: Effect) -> Self {
        let surfaces: &[_] = match effect {
            Effect::Irreversible => &[Surface::Api, Surface::Model],
            _ => &[Surface::Api, Surface::Mcp, Surface::Model],
        };
        Self { name, effect, area: Area::Service, surfaces, is_rare: false }
    }

    /// A model that has it by `*` alone is not shown it until it looks for it. That keeps every request small.
    pub const fn rare(self) -> Self {
        Self { is_rare: true, ..self }
    }

    /// One that only models are offered.
    pub const fn model(name: &'static str, effect: Effect, area: Area) -> Self {
        Self { name, effect, area, surfaces: &[Surface::Model], is_rare: false }
    }
}

/// A road by which an operation can be reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Surface {
    Api,
    Mcp,
    Model,
}
murre_base::stored_as_word!(Surface);
