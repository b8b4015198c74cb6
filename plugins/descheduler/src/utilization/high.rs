use std::collections::BTreeMap;

use kubetrial_guest::prelude::*;
use serde::de::IgnoredAny;

use super::drain::{Drain, Until};
use super::usage::{Load, Source};
use super::{Limits, Thresholds, evictable, give_up, idle_objection, percentages, remark_on_nodes};
use crate::common::order::sort_by_rank;
use crate::common::require;
use crate::common::scope::{Names, Scope};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Args {
    /// A node is underused at or below all of these percentages.
    thresholds: Thresholds,
    /// Act only if more nodes than this are underused.
    number_of_nodes: i64,
    /// OnlyThresholdingResources evicts only pods that request a resource in the thresholds.
    eviction_modes: Vec<Mode>,
    /// Only `exclude` can be set.
    evictable_namespaces: Names,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
enum Mode {
    OnlyThresholdingResources,
}

pub struct HighNodeUtilization {
    resources: Vec<Resource>,
    thresholds: Limits,
    number_of_nodes: i64,
    /// If set, only pods that request one of these are evicted.
    only_requesting: Option<Vec<Resource>>,
    scope: Scope,
}

impl Plugin for HighNodeUtilization {
    const DESCRIPTION: &str = "Empties underused nodes while the others have room.";
    type Args = Args;

    fn new(args: Args, _: &Handle) -> Result<Self> {
        args.thresholds.validate("thresholds")?;
        let resources = args.thresholds.tracked();
        let is_choosy = args.eviction_modes.contains(&Mode::OnlyThresholdingResources);
        Ok(Self {
            thresholds: args.thresholds.limits(&resources),
            resources,
            number_of_nodes: args.number_of_nodes,
            only_requesting: is_choosy.then(|| args.thresholds.listed().collect()),
            scope: evictable(args.evictable_namespaces)?,
        })
    }
}

impl Balance for HighNodeUtilization {
    fn balance(&mut self, handle: &Handle, nodes: &[Node]) -> Result<()> {
        let Self { resources, thresholds, .. } = &*self;
        let loads = Source::Requests.loads(handle, nodes, resources)?;
        let (idle, mut others): (Vec<Load>, Vec<Load>) =
            loads.into_iter().partition(|load| load.first_above(thresholds).is_none());
        let below = percentages(resources, thresholds);
        remark_on_nodes(handle, &others, &|load| {
            let fill = load.describe(resources, thresholds);
            format!("its node is at {fill}, which is not at or below {below}")
        });
        others.retain(|load| !load.node.is_unschedulable());
        let objection = idle_objection(idle.len(), nodes.len(), self.number_of_nodes, &below)
            .or_else(|| others.is_empty().then(|| "every other node is cordoned".into()));
        if let Some(why) = objection {
            give_up(handle, &idle, &why);
            return Ok(());
        }

        let mut sources: Vec<&Load> = idle.iter().collect();
        sort_by_rank(&mut sources, Load::bulk);
        let picks = |pod| {
            let Some(listed) = &self.only_requesting else { return Ok(true) };
            Ok(require(
                handle,
                pod,
                requests_any(pod, listed)?,
                || "requests none of the resources in the thresholds",
            ))
        };
        Drain {
            handle,
            source: &Source::Requests,
            resources: &self.resources,
            targets: &self.thresholds.iter().map(|listed| listed.and(Some(100.0))).collect(),
            until: Until::Empty,
            per_node: None,
            scope: &mut self.scope,
            picks: &picks,
            reason: &|load| {
                format!(
                    "its node is underused: {}",
                    load.describe(&self.resources, &self.thresholds)
                )
            },
        }
        .run(&sources, &others)
    }
}

/// Whether a container names one of the resources. Overhead and pod-level requests do not count,
/// and only the whole object tells those apart.
fn requests_any(pod: Pod, resources: &[Resource]) -> Result<bool> {
    if !pod.resources().iter().any(|resource| resources.contains(resource)) {
        return Ok(false);
    }
    let Spec { containers, init_containers } = pod.object::<Object>()?.spec;
    Ok(containers.iter().chain(&init_containers).any(|container| {
        resources.iter().any(|resource| container.resources.requests.contains_key(resource.name()))
    }))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Object {
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    containers: Vec<Container>,
    init_containers: Vec<Container>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Container {
    resources: Requirements,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Requirements {
    requests: BTreeMap<String, IgnoredAny>,
}
