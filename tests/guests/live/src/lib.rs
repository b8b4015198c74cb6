//! Plugins for the tests against a control plane.

use kubetrial_guest::prelude::*;

/// Keeps a pod in the rack that its label names, and scores a node by its `merit` label. Traps for
/// a pod that has the label `trap`.
#[derive(Deserialize, JsonSchema)]
struct Racks;

impl PreFilter for Racks {
    fn pre_filter(&mut self, handle: &Handle, pod: Pod) -> Result<PreFilterResult> {
        assert!(pod.labels().get("trap").is_none(), "asked to trap");
        handle.write_state("rack", &pod.labels().get("rack"))?;
        Ok(Status::SUCCESS.into())
    }
}

impl Filter for Racks {
    fn filter(&mut self, handle: &Handle, _: Pod, node: Node) -> Result<Status> {
        let wanted = handle.read_state::<Option<String>>("rack")?.context("no PreFilter")?;
        Ok(match wanted.as_deref() {
            Some(rack) if node.label("rack").as_deref() != Some(rack) => {
                Status::unresolvable("wrong rack")
            }
            _ => Status::SUCCESS,
        })
    }
}

impl PreScore for Racks {
    fn pre_score(&mut self, handle: &Handle, _: Pod, _: &[Node]) -> Result<Status> {
        handle.write_state("label", "merit")?;
        Ok(Status::SUCCESS)
    }
}

impl Score for Racks {
    fn score(&mut self, handle: &Handle, _: Pod, node: Node) -> Result<i64> {
        let label = handle.read_state::<String>("label")?.context("no PreScore")?;
        Ok(node.label(&label).map_or(Ok(0), |merit| merit.parse())?)
    }
}

/// Rules out nodes that have this many pods.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Crowds {
    most: usize,
}

impl Filter for Crowds {
    fn filter(&mut self, _: &Handle, _: Pod, node: Node) -> Result<Status> {
        let crowded = node.pods().len() >= self.most;
        Ok(if crowded { Status::unschedulable("crowded") } else { Status::SUCCESS })
    }
}

/// Needs a point that an extender does not have.
#[derive(Deserialize, JsonSchema)]
struct Gate;

impl Permit for Gate {
    fn permit(&mut self, _: &Handle, _: Pod, _: Node) -> Result<Permission> {
        Ok(Permission::Allow)
    }
}

/// Tries to evict every pod, whatever it is told.
#[derive(Deserialize, JsonSchema)]
struct Grab;

impl Deschedule for Grab {
    fn deschedule(&mut self, handle: &Handle, nodes: &[Node]) -> Result<()> {
        for pod in handle.pods_on(nodes) {
            handle.evictor().evict(pod, Aim::Move, "wanted");
        }
        Ok(())
    }
}

/// Evicts the pods that the cluster's Widgets name.
#[derive(Deserialize, JsonSchema)]
struct Widgets;

#[derive(Deserialize)]
struct Widget {
    pod: String,
}

impl Deschedule for Widgets {
    fn deschedule(&mut self, handle: &Handle, _: &[Node]) -> Result<()> {
        for widget in
            handle.list_objects::<Widget>("Widget.example.com", None, &Selector::default())?
        {
            let pod = handle.find_pod("shop", &widget.pod).context("no such pod")?;
            handle.evictor().evict(pod, Aim::Move, "named by a Widget");
        }
        Ok(())
    }
}

kubetrial_guest::export!(
    Racks: PreFilter + Filter + PreScore + Score,
    Crowds: Filter,
    Gate: Permit,
    Grab: Deschedule,
    Widgets: Deschedule { grants: ["read:Widget.example.com"] },
);
