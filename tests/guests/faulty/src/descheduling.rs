use kubetrial_guest::prelude::*;

/// Panics on a pod that was made in the future.
#[derive(Deserialize, JsonSchema)]
pub struct Ages;

impl Deschedule for Ages {
    fn deschedule(&mut self, handle: &Handle, nodes: &[Node]) -> Result<()> {
        for created in handle.pods_on(nodes).into_iter().filter_map(Pod::created) {
            handle.now().duration_since(created).expect("it was made in the past");
        }
        Ok(())
    }
}

fn evict_all(
    handle: &Handle,
    nodes: &[Node],
    aim: Aim,
    is_wanted: impl Fn(Pod) -> bool,
) -> Result<()> {
    for pod in handle.pods_on(nodes) {
        if is_wanted(pod) && handle.evictor().allows(pod) {
            handle.evictor().evict(pod, aim, "wanted");
        }
    }
    Ok(())
}

/// Moves pods of the tier in its args, wherever they are.
#[derive(Deserialize, JsonSchema)]
pub struct Restless {
    selector: Selector,
}

impl Deschedule for Restless {
    fn deschedule(&mut self, handle: &Handle, nodes: &[Node]) -> Result<()> {
        evict_all(handle, nodes, Aim::Move, |pod| self.selector.matches(pod))
    }
}

/// Restarts pods for what their replacements have too.
#[derive(Deserialize, JsonSchema)]
pub struct Restarter;

impl Deschedule for Restarter {
    fn deschedule(&mut self, handle: &Handle, nodes: &[Node]) -> Result<()> {
        evict_all(handle, nodes, Aim::Restart, |pod| pod.request(Resource::CPU) == 0)
    }
}

/// Never asks the filters.
#[derive(Deserialize, JsonSchema)]
pub struct Pushy;

impl Deschedule for Pushy {
    fn deschedule(&mut self, handle: &Handle, nodes: &[Node]) -> Result<()> {
        for pod in handle.pods_on(nodes).into_iter().filter(|pod| pod.restarts() > 5) {
            handle.evictor().evict(pod, Aim::Restart, "restarts too often");
        }
        Ok(())
    }
}

/// Stops at the first empty node.
#[derive(Deserialize, JsonSchema)]
pub struct Hasty;

impl Deschedule for Hasty {
    fn deschedule(&mut self, handle: &Handle, nodes: &[Node]) -> Result<()> {
        let seen = nodes.iter().take_while(|node| !node.pods().is_empty()).count();
        evict_all(handle, &nodes[..seen], Aim::Restart, |pod| pod.restarts() > 5)
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct Idle;

impl Deschedule for Idle {
    fn deschedule(&mut self, _: &Handle, _: &[Node]) -> Result<()> {
        Ok(())
    }
}
