//! What the drivers on a new node would publish.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::admission::json::{each_mut, put, text};
use crate::cluster::{Cluster, NodeId};

/// Gives nodes the CSINode and the ResourceSlices that another has.
pub(crate) fn equip_like(cluster: &mut Cluster, like: NodeId, nodes: &[NodeId]) {
    let model = cluster.node_record(like).name.clone();
    let csi_node = cluster.object("CSINode", "", &model);
    let slices = cluster
        .objects("ResourceSlice")
        .filter(|it| it["spec"]["nodeName"] == *model)
        .collect_vec();
    let pool_of = |slice: &Value| {
        [&slice["spec"]["driver"], &slice["spec"]["pool"]["name"]].map(Value::clone)
    };
    for node in nodes {
        let name = cluster.node_record(*node).name.clone();
        if let Some(mut copy) = csi_node.clone() {
            copy["metadata"] = json!({"name": name});
            let drivers =
                copy.get_mut("spec").into_iter().flat_map(|spec| each_mut(spec, "drivers"));
            drivers.for_each(|driver| put(driver, &[], &json!({"nodeID": name})));
            _ = cluster.store(&copy);
        }
        for (place, slice) in slices.iter().enumerate() {
            let pool = match text(&slice["spec"]["pool"]["name"]) {
                pool if pool == model => name.clone(),
                pool => format!("{name}/{pool}"),
            };
            let count = slices.iter().filter(|other| pool_of(other) == pool_of(slice)).count();
            let mut copy = slice.clone();
            copy["metadata"] =
                json!({"name": format!("{name}-{}-{place}", text(&slice["spec"]["driver"]))});
            put(&mut copy, &["spec"], &json!({"nodeName": name}));
            put(&mut copy, &["spec", "pool"], &json!({"name": pool, "resourceSliceCount": count}));
            _ = cluster.store(&copy);
        }
    }
}
