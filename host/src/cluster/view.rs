//! Pods and nodes as embedders see them.

use std::fmt;

use itertools::Itertools;
use serde::de::DeserializeOwned;

use super::pod_affinity::Term;
use super::{Cluster, Misfit, NodeId, NodeSet, PodId, Selector};
use crate::text::Plain;
use crate::{Error, Result};

/// A pod of a [`Cluster`]. It displays as `namespace/name`.
#[derive(Clone, Copy)]
pub struct Pod<'a> {
    pub(crate) cluster: &'a Cluster,
    pub(crate) id: PodId,
}

/// A node of a [`Cluster`]. It displays as its name.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub(crate) cluster: &'a Cluster,
    pub(crate) id: NodeId,
}

/// One pod affinity or anti-affinity term, as the descheduler reads it: its `namespaceSelector`
/// is ignored.
#[derive(Clone, Copy, Debug)]
pub struct AffinityTerm<'a> {
    term: &'a Term,
    own_namespace: &'a str,
}

impl Cluster {
    /// The nodes, in the order of their names.
    pub fn nodes(&self) -> impl Iterator<Item = Node<'_>> {
        self.node_ids().map(|id| Node { cluster: self, id })
    }

    /// The pods, in any phase, bound or not.
    pub fn pods(&self) -> impl Iterator<Item = Pod<'_>> {
        self.pod_ids().map(|id| Pod { cluster: self, id })
    }

    /// The node of this name.
    ///
    /// # Errors
    /// If there is none.
    pub fn node(&self, name: &str) -> Result<Node<'_>> {
        let unknown = || Error::NotFound { kind: "Node", name: name.into() };
        Ok(Node { cluster: self, id: self.find_node(name).ok_or_else(unknown)? })
    }

    /// The pod that `namespace/name` stands for. A bare name is in the namespace `default`.
    ///
    /// # Errors
    /// If there is none.
    pub fn pod(&self, key: &str) -> Result<Pod<'_>> {
        let (namespace, name) = key.split_once('/').unwrap_or(("default", key));
        let unknown = || Error::NotFound { kind: "Pod", name: format!("{namespace}/{name}") };
        Ok(Pod { cluster: self, id: self.find_pod(namespace, name).ok_or_else(unknown)? })
    }
}

fn decode<T: DeserializeOwned>(what: impl fmt::Display, json: &[u8]) -> Result<T> {
    super::object::decode(json).map_err(|why| Error::Invalid(format!("{what}: {why}")))
}

impl<'a> Pod<'a> {
    /// Its name, without its namespace.
    pub fn name(self) -> &'a str {
        &self.cluster.pod_record(self.id).name
    }

    /// Its namespace.
    pub fn namespace(self) -> &'a str {
        &self.cluster.pod_record(self.id).namespace
    }

    /// Its UID.
    pub fn uid(self) -> &'a str {
        &self.cluster.pod_record(self.id).uid
    }

    /// The value of one of its labels.
    pub fn label(self, key: &str) -> Option<&'a str> {
        self.cluster.pod_record(self.id).labels().get(key)
    }

    /// Whether its labels match.
    pub fn matches(self, selector: &Selector) -> bool {
        selector.matches(self.cluster.pod_record(self.id).labels())
    }

    /// The node that it is bound to, if the cluster has that node.
    pub fn node(self) -> Option<Node<'a>> {
        Some(Node { cluster: self.cluster, id: self.cluster.node_of(self.id)? })
    }

    /// The whole pod, as k8s-openapi's type or your own.
    ///
    /// # Errors
    /// If it does not have that type's shape.
    pub fn object<T: DeserializeOwned>(self) -> Result<T> {
        decode(self, &self.cluster.pod_json(self.id))
    }

    /// Its required affinity, required anti-affinity, preferred affinity and preferred
    /// anti-affinity terms, in that order.
    pub fn affinity_terms(self) -> impl Iterator<Item = AffinityTerm<'a>> {
        let terms = self.cluster.pod_record(self.id).terms.iter();
        terms.map(move |term| AffinityTerm { term, own_namespace: self.namespace() })
    }

    /// The descheduler's NodeFit: why the pod does not fit the named node, or none if it does.
    ///
    /// # Errors
    /// If there is no such node.
    pub fn misfit_on(self, node: &str) -> Result<Option<Misfit>> {
        Ok(self.cluster.misfit(self.id, self.cluster.node(node)?.id))
    }

    /// Whether NodeFit passes on any of these nodes.
    pub fn fits_any_node<'n>(self, among: impl IntoIterator<Item = Node<'n>>) -> bool {
        self.cluster.fits_any_node(self.id, self.node_set(among))
    }

    /// Whether NodeFit passes on any of these nodes, its own left out.
    pub fn fits_any_other_node<'n>(self, among: impl IntoIterator<Item = Node<'n>>) -> bool {
        self.cluster.fits_any_other_node(self.id, self.node_set(among))
    }

    /// Whether NodeFit passes on its own node, where resources are not checked.
    pub fn fits_current_node(self) -> bool {
        self.fits_any_node(self.node())
    }

    // By name, since the nodes may be those of another cluster.
    fn node_set<'n>(self, nodes: impl IntoIterator<Item = Node<'n>>) -> NodeSet {
        nodes.into_iter().filter_map(|node| self.cluster.find_node(node.name())).collect()
    }
}

impl<'a> Node<'a> {
    /// Its name.
    pub fn name(self) -> &'a str {
        &self.cluster.node_record(self.id).name
    }

    /// The value of one of its labels.
    pub fn label(self, key: &str) -> Option<&'a str> {
        self.cluster.node_record(self.id).labels.get(key)
    }

    /// Whether its labels match.
    pub fn matches(self, selector: &Selector) -> bool {
        selector.matches(&self.cluster.node_record(self.id).labels)
    }

    /// Its pods, finished and terminating ones included.
    pub fn pods(self) -> impl Iterator<Item = Pod<'a>> {
        self.cluster.pods_on(self.id).iter().map(move |&id| Pod { cluster: self.cluster, id })
    }

    /// The whole node, as k8s-openapi's type or your own.
    ///
    /// # Errors
    /// If it does not have that type's shape.
    pub fn object<T: DeserializeOwned>(self) -> Result<T> {
        decode(self, &self.cluster.node_record(self.id).json)
    }
}

impl<'a> AffinityTerm<'a> {
    /// The namespaces that it lists, or its own pod's when it lists none.
    pub fn namespaces(self) -> Vec<&'a str> {
        self.term.namespaces(self.own_namespace).unique().collect()
    }

    /// Whether a pod is in one of those namespaces and matches its selector.
    pub fn matches(self, pod: Pod<'_>) -> bool {
        self.term.matches(self.own_namespace, pod.cluster.pod_record(pod.id))
    }
}

impl fmt::Display for Pod<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Plain(&self.cluster.pod_key(self.id)).fmt(f)
    }
}

impl fmt::Display for Node<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Plain(self.name()).fmt(f)
    }
}

impl fmt::Debug for Pod<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Pod({self})")
    }
}

impl fmt::Debug for Node<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Node({self})")
    }
}
