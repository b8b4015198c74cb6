//! The resource plugins reuse results among equal pods, which must change no answer.

use kubetrial::scheduler::{Config, Scheduler};
use kubetrial::trial::{Scenario, Trial};

use super::place;
use crate::fixtures::{HOST, With, cluster, node, pod};

#[test]
fn each_of_many_equal_pods_is_judged_as_if_it_came_alone() {
    let mut objects: Vec<_> = (0..5).map(|n| node(&format!("n{n}"), 1 + 3 * n)).collect();
    // Runs of equal pods, of which the last ones find the small nodes full.
    let sizes = [[1; 8], [2; 8], [1; 8]].concat();
    let pods: Vec<_> = (10..).zip(sizes).map(|(n, cpus)| pod(&format!("p{n}"), cpus)).collect();
    let (config, all) = (Config::default(), cluster([objects.clone(), pods.clone()].concat()));
    let together = Scheduler::new(&HOST, &config).explain().run(&all).unwrap();

    assert_eq!(together.placements.len(), pods.len());
    for (pod, placement) in pods.into_iter().zip(&together.placements) {
        let alone = place(&config, objects.iter().cloned().chain([pod.clone()]));
        assert_eq!(placement.explanation, alone.explanation, "{}", placement.pod);
        objects.push(pod.with("spec/nodeName", placement.node.clone().unwrap()));
    }
    let last = together.placements.last().unwrap().explanation.as_ref().unwrap();
    assert!(!last.rejected.is_empty(), "no node ever filled up");
}

#[test]
fn equal_pods_go_on_to_a_node_that_is_added() {
    let pods = (0..12).map(|n| pod(&format!("p{n}"), 1));
    let dump = cluster([node("a", 4), node("b", 4)].into_iter().chain(pods));
    let scenario = Scenario::new().add("a", 1);
    let report = Trial::new(&HOST).scenario(&scenario).run(&dump).unwrap();
    assert!(report.failures.is_empty(), "{report}");
    let counts: Vec<_> = report.nodes.iter().map(|node| node.after.pod_count).collect();
    assert_eq!(counts, [4, 4, 4], "{report}");
}
