//! Answers and asks whatever the bytes in its args say. It does without the SDK, which would not
//! let it break the contract.

#![cfg(target_arch = "wasm32")]

mod questions;
mod tape;

use bindings::exports::kubetrial::plugin::{
    bind, declarations, deschedule, evictor_filter, filter, filter_needs, permit, plugin,
    post_filter, pre_filter, queue_sort, reserve, score,
};
use bindings::kubetrial::plugin::scheduling;
use bindings::kubetrial::plugin::statuses::{Candidate, Need, NodeStatuses, Status};
use bindings::kubetrial::plugin::verdicts::PodVerdicts;
use questions::ask;
use tape::{about, amount, byte, candidate, id, list, maybe, need, node_set, status, text};

#[allow(unsafe_code, clippy::undocumented_unsafe_blocks)]
mod bindings {
    use super::Garbled;

    wit_bindgen::generate!({
        path: "../../wit",
        inline: "
            package fuzz:garbled;

            world garbled {
                include kubetrial:plugin/handle@1.1.0;
                export kubetrial:plugin/deschedule@1.1.0;
                export kubetrial:plugin/evictor-filter@1.1.0;
                export kubetrial:plugin/queue-sort@1.1.0;
                export kubetrial:plugin/pre-filter@1.1.0;
                export kubetrial:plugin/filter@1.1.0;
                export kubetrial:plugin/filter-needs@1.1.0;
                export kubetrial:plugin/post-filter@1.1.0;
                export kubetrial:plugin/score@1.1.0;
                export kubetrial:plugin/reserve@1.1.0;
                export kubetrial:plugin/permit@1.1.0;
                export kubetrial:plugin/bind@1.1.0;
                export kubetrial:plugin/declarations@1.1.0;
            }
        ",
        generate_all,
    });

    export!(Garbled);
}

const POINTS: &str =
    "deschedule evictor-filter queue-sort pre-filter filter post-filter score reserve permit bind";

struct Garbled;

impl plugin::Guest for Garbled {
    fn describe() -> Vec<plugin::Descriptor> {
        vec![plugin::Descriptor {
            name: "Garbled".into(),
            version: "1".into(),
            description: "Follows a tape.".into(),
            points: POINTS.split(' ').map(String::from).collect(),
            grants: vec!["read:*".into()],
            args_schema: "{}".into(),
        }]
    }

    fn create(_: String, args: String) -> Result<(), String> {
        let mut args: serde_json::Value =
            serde_json::from_str(&args).map_err(|it| it.to_string())?;
        tape::load(serde_json::from_value(args["tape"].take()).unwrap_or_default());
        Ok(())
    }
}

impl declarations::Guest for Garbled {
    fn declare(_: String) -> String {
        r#"{"statesNeeds": true}"#.into()
    }
}

impl deschedule::Guest for Garbled {
    fn deschedule(_: Vec<u32>) -> Result<(), String> {
        (0..4).for_each(|_| ask());
        maybe(text).map_or(Ok(()), Err)
    }
}

impl evictor_filter::Guest for Garbled {
    fn filter(pods: Vec<u32>) -> Result<PodVerdicts, String> {
        ask();
        Ok(PodVerdicts { codes: about(&pods, id), reasons: list(text) })
    }
}

impl queue_sort::Guest for Garbled {
    fn sort(pods: Vec<u32>) -> Result<Vec<u32>, String> {
        ask();
        Ok(maybe(|| about(&pods, id)).unwrap_or(pods))
    }
}

impl pre_filter::Guest for Garbled {
    fn pre_filter(_: u32) -> (Status, Option<Vec<u64>>) {
        ask();
        (status(), maybe(node_set))
    }
}

impl filter::Guest for Garbled {
    fn filter(_: u32, nodes: Vec<u32>) -> NodeStatuses {
        ask();
        NodeStatuses { codes: about(&nodes, id), table: list(status) }
    }
}

impl filter_needs::Guest for Garbled {
    fn needs(_: u32) -> Result<Vec<Need>, String> {
        ask();
        Ok(list(need))
    }
}

impl post_filter::Guest for Garbled {
    fn post_filter(_: u32, _: NodeStatuses) -> (Status, Option<Candidate>) {
        ask();
        if byte().is_multiple_of(2) {
            return (status(), maybe(candidate));
        }
        scheduling::preempt(&scheduling::Preemption {
            eligible: maybe(|| list(id)),
            needs: list(need),
            min_candidate_nodes_percentage: id(),
            min_candidate_nodes_absolute: id(),
        })
    }
}

impl score::Guest for Garbled {
    fn score(_: u32, nodes: Vec<u32>) -> Result<Vec<i64>, String> {
        ask();
        Ok(about(&nodes, amount))
    }
}

impl reserve::Guest for Garbled {
    fn reserve(_: u32, _: u32) -> Status {
        ask();
        status()
    }

    fn unreserve(_: u32, _: u32) {
        ask();
    }
}

impl permit::Guest for Garbled {
    fn permit(_: u32, _: u32) -> (Status, u64) {
        ask();
        (status(), amount().cast_unsigned())
    }
}

impl bind::Guest for Garbled {
    fn bind(_: u32, _: u32) -> Status {
        ask();
        status()
    }
}
