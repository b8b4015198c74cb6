//! Does what its args name, at whichever point it is called. It does without the SDK, which would
//! not let it break the contract.
//!
//! The args are `misdeed`, with an `amount` or a `text` for some, and `early` to do it in `create`.

#![cfg(target_arch = "wasm32")]

mod misdeeds;

use std::sync::OnceLock;

use bindings::exports::kubetrial::plugin::{
    deschedule, evictor_filter, filter, plugin, post_filter, queue_sort, score,
};
use bindings::kubetrial::plugin::statuses::{Candidate, NodeStatuses, Status};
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
                include kubetrial:plugin/handle@1.0.0;
                export kubetrial:plugin/deschedule@1.0.0;
                export kubetrial:plugin/evictor-filter@1.0.0;
                export kubetrial:plugin/queue-sort@1.0.0;
                export kubetrial:plugin/filter@1.0.0;
                export kubetrial:plugin/post-filter@1.0.0;
                export kubetrial:plugin/score@1.0.0;
            }
        ",
        generate_all,
    });

    export!(Misbehaving);
}

const POINTS: [&str; 6] =
    ["deschedule", "evictor-filter", "queue-sort", "filter", "post-filter", "score"];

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
    /// Under two names, so that one can call the other.
    fn describe() -> Vec<plugin::Descriptor> {
        let describe = |name: &str| plugin::Descriptor {
            name: name.into(),
            version: "1".into(),
            description: "Misbehaves.".into(),
            points: POINTS.map(String::from).into(),
            grants: vec!["read:Node".into(), "prometheus".into()],
            args_schema: "{}".into(),
        };
        vec![describe("Misbehaving"), describe("Accomplice")]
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
