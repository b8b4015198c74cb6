//! Does what its args name, at whichever point it is called. It does without the SDK, which would
//! not let it break the contract.
//!
//! The args are `misdeed`, with an `amount` or a `text` for some, and `early` to do it in `create`.

#![cfg(target_arch = "wasm32")]

mod misdeeds;
mod scheduling;

use std::sync::OnceLock;

use bindings::exports::kubetrial::plugin::{
    declarations, deschedule, events, evictor_filter, filter, filter_needs, plugin, post_filter,
    queue_sort, reserve, score,
};
use bindings::kubetrial::plugin::statuses::{Candidate, Need, NodeStatuses, Status};
use bindings::kubetrial::plugin::verdicts::PodVerdicts;
use serde_json::Value;

#[allow(unsafe_code, clippy::undocumented_unsafe_blocks)]
mod bindings {
    use super::Misbehaving;

    wit_bindgen::generate!({
        path: "../../../wit",
        inline: "
            package tests:misbehaving;

            world misbehaving {
                include kubetrial:plugin/handle@1.1.0;
                export kubetrial:plugin/deschedule@1.1.0;
                export kubetrial:plugin/evictor-filter@1.1.0;
                export kubetrial:plugin/queue-sort@1.1.0;
                export kubetrial:plugin/filter@1.1.0;
                export kubetrial:plugin/post-filter@1.1.0;
                export kubetrial:plugin/score@1.1.0;
                export kubetrial:plugin/reserve@1.1.0;
                export kubetrial:plugin/filter-needs@1.1.0;
                export kubetrial:plugin/declarations@1.1.0;
                export kubetrial:plugin/events@1.1.0;
            }
        ",
        generate_all,
    });

    export!(Misbehaving);
}

const POINTS: [&str; 7] =
    ["deschedule", "evictor-filter", "queue-sort", "filter", "post-filter", "score", "reserve"];

static ARGS: OnceLock<Value> = OnceLock::new();

fn arg(key: &str) -> &'static Value {
    &ARGS.get().expect("create comes first")[key]
}

fn misdeed() -> &'static str {
    arg("misdeed").as_str().unwrap_or("none")
}

fn amount() -> i64 {
    arg("amount").as_i64().unwrap_or(i64::MAX)
}

fn text() -> &'static str {
    arg("text").as_str().unwrap_or_default()
}

/// A list of answers, which is too short if that is the misdeed.
fn answers<T: Clone>(answer: T, questions: &[u32]) -> Vec<T> {
    vec![answer; questions.len() - usize::from(misdeed() == "short-answer")]
}

fn codes(questions: &[u32]) -> Vec<u32> {
    answers(if misdeed() == "code" { amount() as u32 } else { 0 }, questions)
}

struct Misbehaving;

impl plugin::Guest for Misbehaving {
    /// Under several names, so that one can call another, and one can declare.
    fn describe() -> Vec<plugin::Descriptor> {
        let describe = |name: &str| plugin::Descriptor {
            name: name.into(),
            version: "1".into(),
            description: "Misbehaves.".into(),
            points: POINTS.map(String::from).into(),
            grants: ["read:Node", "prometheus", "write:Pod"].map(String::from).into(),
            args_schema: "{}".into(),
        };
        vec![describe("Misbehaving"), describe("Accomplice"), describe("Watcher")]
    }

    fn create(_: String, args: String) -> Result<(), String> {
        let args = serde_json::from_str(&args).map_err(|error| error.to_string())?;
        ARGS.get_or_init(|| args);
        if arg("early") == true { misdeeds::commit() } else { Ok(()) }
    }
}

impl deschedule::Guest for Misbehaving {
    fn deschedule(_: Vec<u32>) -> Result<(), String> {
        misdeeds::commit()
    }
}

impl evictor_filter::Guest for Misbehaving {
    fn filter(pods: Vec<u32>) -> Result<PodVerdicts, String> {
        misdeeds::commit()?;
        Ok(PodVerdicts { codes: codes(&pods), reasons: vec![text().into()] })
    }
}

impl queue_sort::Guest for Misbehaving {
    fn sort(pods: Vec<u32>) -> Result<Vec<u32>, String> {
        Ok(if misdeed() == "repeat-pod" { answers(pods[0], &pods) } else { pods })
    }
}

impl filter::Guest for Misbehaving {
    fn filter(_: u32, nodes: Vec<u32>) -> NodeStatuses {
        _ = misdeeds::commit();
        let table = vec![Status { code: 2, reasons: vec![text().into()] }];
        NodeStatuses { codes: codes(&nodes), table }
    }
}

impl post_filter::Guest for Misbehaving {
    fn post_filter(_: u32, _: NodeStatuses) -> (Status, Option<Candidate>) {
        if let Some(answer) = scheduling::preempt() {
            return answer;
        }
        let candidate = Candidate { node: 0, victims: vec![amount() as u32], budget_violations: 0 };
        (Status { code: 0, reasons: Vec::new() }, Some(candidate))
    }
}

impl score::Guest for Misbehaving {
    fn score(_: u32, nodes: Vec<u32>) -> Result<Vec<i64>, String> {
        misdeeds::commit()?;
        Ok(answers(if misdeed() == "score" { amount() } else { 0 }, &nodes))
    }
}

impl reserve::Guest for Misbehaving {
    fn reserve(_: u32, _: u32) -> Status {
        _ = misdeeds::commit();
        Status { code: 0, reasons: Vec::new() }
    }

    fn unreserve(_: u32, _: u32) {}
}

impl filter_needs::Guest for Misbehaving {
    fn needs(_: u32) -> Result<Vec<Need>, String> {
        Ok(scheduling::needs())
    }
}

impl declarations::Guest for Misbehaving {
    /// With words and keys of a later version.
    fn declare(name: String) -> String {
        let declared = r#"{"watches": ["pods", "stars"], "statesNeeds": true, "reads": ["aura"],
            "queueingHints": ["full-moon"], "later": 1}"#;
        if name == "Watcher" { declared } else { "{}" }.into()
    }
}

impl events::Guest for Misbehaving {
    fn pods_changed(_: Vec<u32>) -> Result<(), String> {
        if arg("told") == true { misdeeds::commit() } else { Ok(()) }
    }

    fn nodes_changed(_: Vec<u32>) -> Result<(), String> {
        Err("it does not watch nodes".into())
    }

    fn objects_changed(_: Vec<events::ObjectName>) -> Result<(), String> {
        Err("it does not watch objects".into())
    }
}
