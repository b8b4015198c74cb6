//! What happens to a cluster: nodes come, change and vanish, and pods are evicted.

use serde_json::{Value, json};

use super::Maker;
use crate::admission::json::text;

impl Maker<'_> {
    pub(super) fn steps(&mut self) -> Vec<Value> {
        let (mut steps, mut removed) = (Vec::new(), Vec::new());
        for _ in 0..self.pick(&[0, 0, 0, 0, 0, 1, 1, 2]) {
            let node = self.node_name();
            if removed.contains(&node) {
                continue;
            }
            let (on_node, (key, value)) = (json!({"nodes": [node]}), self.pair());
            match self.rng.u8(..8) {
                0 => steps.push(json!({"drain": on_node})),
                1 => steps.push(json!({"cordon": on_node})),
                2 => steps.push(json!({"fail": on_node})),
                3 => steps.extend([json!({"fail": on_node}), json!({"recover": on_node})]),
                4 => steps.push(json!({"add": {"like": node}})),
                5 => {
                    let effect = self.pick(&["NoSchedule", "NoExecute"]);
                    steps.push(json!({"taint": {"nodes": [node], "key": key, "value": value, "effect": effect}}));
                }
                6 => {
                    steps.push(json!({"remove": on_node}));
                    removed.push(node);
                }
                _ => {
                    let pod = self
                        .rng
                        .choice(&self.pods)
                        .map(|it| &it["metadata"])
                        .filter(|_| steps.is_empty());
                    let key =
                        pod.map(|it| format!("{}/{}", text(&it["namespace"]), text(&it["name"])));
                    steps.extend(key.map(|key| json!({"evict": {"pods": [key]}})));
                }
            }
        }
        steps
    }
}
