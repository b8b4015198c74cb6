//! The WIT's `cluster`.

use rustc_hash::FxHashMap;
use wasmtime::Result;

use crate::cluster::{
    self, Cluster, Narrow, NodeField, NodeRecord, NodeSet, PodField, PodRecord, PriorityThreshold,
    Quantity, Resource,
};
use crate::sandbox::FailureKind;
use crate::sandbox::bindings::wit::cluster::{Budget, Column, Host, Image, NarrowColumn};
use crate::sandbox::lookups::Lookup;
use crate::sandbox::state::{State, bounded, pod_ids};

/// An answer that the guest can act on, as opposed to a trap.
type Answer<T> = Result<Result<T, String>>;

impl State {
    fn of_pod<T>(&mut self, pod: u32, read: impl FnOnce(&PodRecord) -> T) -> Result<T> {
        self.enter()?;
        Ok(read(self.cluster().pod_record(self.pod(pod)?)))
    }

    fn of_node<T>(&mut self, node: u32, read: impl FnOnce(&NodeRecord) -> T) -> Result<T> {
        self.enter()?;
        Ok(read(self.cluster().node_record(self.node(node)?)))
    }

    fn note_column(&self, field: &str, since: u64) {
        if since == 0 {
            self.context.account.borrow_mut().note_field(field);
        }
    }

    fn of_cluster<T>(&mut self, read: impl FnOnce(&Cluster) -> T) -> Result<T> {
        self.enter()?;
        Ok(read(&self.cluster()))
    }
}

fn column(cluster: &Cluster, cluster::Column { ids, values }: cluster::Column) -> Column {
    Column { revision: cluster.revision(), ids, values }
}

impl Host for State {
    fn revision(&mut self) -> Result<u64> {
        self.of_cluster(Cluster::revision)
    }

    fn pod_count(&mut self) -> Result<u32> {
        self.of_cluster(|cluster| cluster.pod_count() as u32)
    }

    fn node_count(&mut self) -> Result<u32> {
        self.of_cluster(|cluster| cluster.node_count() as u32)
    }

    fn pod_column(&mut self, field: String, since: u64) -> Answer<Column> {
        self.note_column(&field, since);
        self.of_cluster(|cluster| {
            Ok(column(cluster, PodField::named(cluster, &field)?.column(since)))
        })
    }

    fn node_column(&mut self, field: String, since: u64) -> Answer<Column> {
        self.note_column(&field, since);
        self.of_cluster(|cluster| {
            Ok(column(cluster, NodeField::named(cluster, &field)?.column(since)))
        })
    }

    fn narrow_pod_column(&mut self, field: String) -> Answer<NarrowColumn> {
        self.note_column(&field, 0);
        self.of_cluster(|cluster| {
            Ok(match PodField::named(cluster, &field)?.narrow_column() {
                Narrow::Bytes(values) => NarrowColumn::Bytes(values),
                Narrow::Shorts(values) => NarrowColumn::Shorts(values),
                Narrow::Words(values) => NarrowColumn::Words(values),
                Narrow::Wide(values) => NarrowColumn::Wide(values),
            })
        })
    }

    fn pod_field(&mut self, pod: u32, field: String) -> Answer<String> {
        self.count(Lookup::Field);
        let pod = self.pod(pod)?;
        self.of_cluster(|cluster| Ok(PodField::named(cluster, &field)?.json(pod)))
    }

    fn node_field(&mut self, node: u32, field: String) -> Answer<String> {
        self.count(Lookup::Field);
        let node = self.node(node)?;
        self.of_cluster(|cluster| Ok(NodeField::named(cluster, &field)?.json(node)))
    }

    fn pod_name(&mut self, pod: u32) -> Result<String> {
        self.count(Lookup::Name);
        self.of_pod(pod, |pod| String::from(&*pod.name))
    }

    fn pod_namespace(&mut self, pod: u32) -> Result<String> {
        self.of_pod(pod, |pod| String::clone(&pod.namespace))
    }

    fn pod_uid(&mut self, pod: u32) -> Result<String> {
        self.count(Lookup::Name);
        self.of_pod(pod, |pod| String::from(&*pod.uid))
    }

    fn node_name(&mut self, node: u32) -> Result<String> {
        self.count(Lookup::Name);
        self.of_node(node, |node| node.name.clone())
    }

    fn node_uid(&mut self, node: u32) -> Result<String> {
        self.count(Lookup::Name);
        self.of_node(node, |node| node.uid.clone())
    }

    fn find_pod(&mut self, namespace: String, name: String) -> Result<Option<u32>> {
        self.of_cluster(|cluster| Some(cluster.find_pod(&namespace, &name)?.0))
    }

    fn find_node(&mut self, name: String) -> Result<Option<u32>> {
        self.of_cluster(|cluster| Some(cluster.find_node(&name)?.0))
    }

    fn pods_on(&mut self, nodes: Vec<u32>) -> Result<Vec<u32>> {
        self.count(Lookup::PodsOnNode);
        self.enter()?;
        let (nodes, cluster) = (self.nodes(nodes)?, self.cluster());
        // Naming one full node again and again would make the host build a huge answer.
        let total: usize = nodes.iter().map(|node| cluster.pods_on(*node).len()).sum();
        if total > self.context.limits.memory_bytes / size_of::<u32>() {
            return Err(FailureKind::Flood.stop(format!("asked for a list of {total} pods")));
        }
        let mut pods = Vec::with_capacity(total);
        nodes.iter().for_each(|node| pods.extend(cluster.pods_on(*node).iter().map(|pod| pod.0)));
        Ok(pods)
    }

    fn pods_owned_by(&mut self, owner_uid: String) -> Result<Vec<u32>> {
        self.count(Lookup::Selection);
        self.of_cluster(|cluster| pod_ids(cluster.pods_owned_by(&owner_uid)))
    }

    fn replicas(&mut self, pods: Vec<u32>) -> Result<Vec<u32>> {
        let pods = self.pods(pods)?;
        let mut by_class = FxHashMap::default();
        self.of_cluster(|cluster| {
            let counts = pods.into_iter().map(|pod| {
                let owners = &cluster.pod_record(pod).owners;
                *by_class.entry(owners.class()).or_insert_with(|| {
                    owners
                        .first()
                        .map_or(0, |owner| cluster.pods_owned_by(&owner.uid).count() as u32)
                })
            });
            counts.collect()
        })
    }

    fn select_pods(&mut self, selector: String, namespace: Option<String>) -> Answer<Vec<u32>> {
        self.count(Lookup::Selection);
        let selector = self.selector(selector);
        self.of_cluster(|cluster| {
            Ok(pod_ids(cluster.select_pods(&*selector?, namespace.as_deref())))
        })
    }

    fn select_nodes(&mut self, selector: String) -> Answer<Vec<u64>> {
        let selector = self.selector(selector);
        self.of_cluster(|cluster| Ok(cluster.select_nodes(&*selector?).into_words()))
    }

    fn pods_match(&mut self, selector: String, pods: Vec<u32>) -> Answer<Vec<u8>> {
        self.count(Lookup::Selection);
        let (selector, pods) = (self.selector(selector), self.pods(pods)?);
        self.of_cluster(|cluster| {
            let selector = selector?;
            let matches = |pod| u8::from(selector.matches(cluster.pod_record(pod).labels()));
            Ok(pods.into_iter().map(matches).collect())
        })
    }

    fn namespace_matches(&mut self, selector: String, namespace: String) -> Answer<bool> {
        let selector = self.selector(selector);
        self.of_cluster(|cluster| Ok(cluster.namespace_matches(&*selector?, &namespace)))
    }

    fn find_image(&mut self, name: String) -> Result<Option<Image>> {
        self.of_cluster(|cluster| {
            let image = cluster.find_image(&name)?;
            let nodes = image.nodes.iter().copied().filter(|node| cluster.has_node(*node));
            let nodes = nodes.collect::<NodeSet>().into_words();
            Some(Image { nodes, size_bytes: image.size_bytes })
        })
    }

    fn budgets_of(&mut self, pod: u32) -> Result<Vec<Budget>> {
        let pod = self.pod(pod)?;
        self.of_cluster(|cluster| {
            let budgets = cluster.budgets_of(pod).map(|budget| Budget {
                id: budget.id as u32,
                name: budget.name.into(),
                allowed: budget.allowed,
                selects_all: budget.selects_all,
                counted: budget.counted,
            });
            budgets.collect()
        })
    }

    fn amount_of(&mut self, resource: String, quantity: String) -> Answer<i64> {
        self.enter()?;
        let quantity = quantity.parse::<Quantity>().map_err(bounded);
        Ok(quantity.map(|quantity| Resource::from(&*resource).amount(quantity)))
    }

    fn priority_of_class(&mut self, name: String) -> Answer<i32> {
        self.of_cluster(|cluster| {
            cluster.priority_of_class(&name).map_err(|error| error.to_string())
        })
    }

    fn priority_of_threshold(&mut self, value: Option<i32>, class_name: String) -> Answer<i32> {
        let threshold = PriorityThreshold::default().class(class_name);
        let threshold = value.into_iter().fold(threshold, PriorityThreshold::value);
        self.of_cluster(|cluster| {
            cluster.priority_of_threshold(&threshold).map_err(|error| error.to_string())
        })
    }
}
