//! Columns of the named fields through which plugins read pods and nodes. `wit/cluster.wit` lists
//! the fields. Those that show one object's record are in `pod_table` and `node_table`.

use serde::Serialize;

use super::changes::Sum;
use super::{Cluster, Narrow, NodeId, NodeRecord, PodId, PodRecord, Resource};

/// A column's entry for something that is not there.
pub(super) const ABSENT: i64 = i64::MIN;

/// One field of every pod or node, or the part of it that changed.
pub(crate) struct Column {
    /// None when `values` is the whole column.
    pub ids: Option<Vec<u32>>,
    pub values: Vec<i64>,
}

/// The id of a pod or of a node.
pub(crate) trait Id: Copy + 'static {
    type Record;

    fn record(self, cluster: &Cluster) -> &Self::Record;
    fn number(self) -> u32;
}

impl Id for PodId {
    type Record = PodRecord;

    fn record(self, cluster: &Cluster) -> &PodRecord {
        cluster.pod_record(self)
    }

    fn number(self) -> u32 {
        self.0
    }
}

impl Id for NodeId {
    type Record = NodeRecord;

    fn record(self, cluster: &Cluster) -> &NodeRecord {
        cluster.node_record(self)
    }

    fn number(self) -> u32 {
        self.0
    }
}

type Getter<'a, I, T> = Box<dyn Fn(I) -> T + Sync + 'a>;

/// A way to read one thing about any pod or node of a cluster.
pub(crate) struct Field<'a, I> {
    cluster: &'a Cluster,
    name: &'a str,
    /// The number, or the value's class.
    entry: Getter<'a, I, Option<i64>>,
    /// The value as JSON, for a field that is not a number.
    value: Option<Getter<'a, I, String>>,
    changes: bool,
}

pub(crate) type PodField<'a> = Field<'a, PodId>;
pub(crate) type NodeField<'a> = Field<'a, NodeId>;

/// What a table's entry is told of the field that is asked for.
pub(super) struct Reading<'a, I: Id> {
    pub cluster: &'a Cluster,
    /// What follows the colon in its name.
    pub key: &'a str,
    /// None for an entry that is not shared, so that each object is in a class of its own.
    pub class: Option<fn(&I::Record) -> u32>,
}

pub(super) fn to_json(value: impl Serialize) -> String {
    serde_json::to_string(&value).expect("every key in a field is a string")
}

/// The forms of a table's fields.
impl<'a, I: Id> Field<'a, I> {
    pub(super) fn number(
        Reading { cluster, .. }: Reading<'a, I>,
        show: impl Fn(&I::Record) -> Option<i64> + Sync + 'a,
    ) -> Self {
        Self::by_id(cluster, move |id| show(id.record(cluster)))
    }

    /// A number that may change while a plugin's instance lives.
    pub(super) fn changing(reading: Reading<'a, I>, show: fn(&I::Record) -> Option<i64>) -> Self {
        Self::number(reading, show).that_changes()
    }

    pub(super) fn flag(reading: Reading<'a, I>, show: fn(&I::Record) -> bool) -> Self {
        Self::number(reading, move |record| Some(show(record).into()))
    }

    pub(super) fn count(reading: Reading<'a, I>, show: fn(&I::Record) -> usize) -> Self {
        Self::number(reading, move |record| Some(show(record) as i64))
    }

    pub(super) fn keyed(
        reading: Reading<'a, I>,
        show: fn(&I::Record, &str) -> Option<i64>,
    ) -> Self {
        let key = reading.key;
        Self::number(reading, move |record| show(record, key))
    }

    pub(super) fn amount(
        reading: Reading<'a, I>,
        show: fn(&I::Record, &Resource) -> Option<i64>,
    ) -> Self {
        let resource = Resource::from(reading.key);
        Self::number(reading, move |record| show(record, &resource))
    }

    pub(super) fn value(
        Reading { cluster, class, .. }: Reading<'a, I>,
        show: fn(&I::Record) -> String,
    ) -> Self {
        let class = move |id: I| class.map_or(id.number(), |class| class(id.record(cluster)));
        Self::by_id(cluster, move |id| Some(class(id).into()))
            .with_value(move |id| show(id.record(cluster)))
    }
}

impl<'a, I: Id> Field<'a, I> {
    fn by_id(cluster: &'a Cluster, entry: impl Fn(I) -> Option<i64> + Sync + 'a) -> Self {
        Self { cluster, name: "", entry: Box::new(entry), value: None, changes: false }
    }

    fn with_value(self, value: impl Fn(I) -> String + Sync + 'a) -> Self {
        Self { value: Some(Box::new(value)), ..self }
    }

    fn that_changes(self) -> Self {
        Self { changes: true, ..self }
    }

    pub(crate) fn json(&self, id: I) -> String {
        self.value.as_ref().map_or_else(|| to_json((self.entry)(id)), |value| value(id))
    }

    fn entry_or_absent(&self, id: I) -> i64 {
        (self.entry)(id).unwrap_or(ABSENT)
    }

    fn read(&self, changed: Option<Vec<u32>>, count: usize, id: fn(u32) -> I) -> Column {
        let entry = |raw: u32| self.entry_or_absent(id(raw));
        let ids = changed.map(|mut ids| {
            ids.sort_unstable();
            ids.dedup();
            ids
        });
        let values = match &ids {
            Some(ids) => ids.iter().copied().map(entry).collect(),
            None => (0..count as u32).map(entry).collect(),
        };
        Column { ids, values }
    }
}

/// `request:cpu` is `request:` and `cpu`.
fn stem_and_key(name: &str) -> (&str, &str) {
    name.split_at(name.find(':').map_or(name.len(), |colon| colon + 1))
}

impl<'a> PodField<'a> {
    pub(crate) fn named(cluster: &'a Cluster, name: &'a str) -> Result<Self, String> {
        let (stem, key) = stem_and_key(name);
        (Self::derived(cluster, name).or_else(|| PodRecord::field(cluster, stem, key)))
            .map(|field| Self { name, ..field })
            .ok_or_else(|| format!("this host knows no pod field {name:?}"))
    }

    /// What changed after a revision, or everything for revision 0.
    pub(crate) fn column(&self, since: u64) -> Column {
        let (journal, count) = (&self.cluster.journal, self.cluster.pod_count());
        let changed = match (since, self.changes) {
            (0, true) => None,
            (0, false) => return Column { ids: None, values: self.narrow_column().to_wide() },
            (_, true) => {
                journal.since(since).map(|changes| changes.map(|(pod, _)| pod.0).collect())
            }
            (_, false) => Some((journal.pod_count_at(since) as u32..count as u32).collect()),
        };
        self.read(changed, count, PodId)
    }

    pub(crate) fn narrow_column(&self) -> Narrow {
        let count = self.cluster.pod_count();
        if self.changes {
            return Narrow::of(self.read(None, count, PodId).values);
        }
        self.cluster.journal.columns.whole(self.name, count, |pod| self.entry_or_absent(pod))
    }

    /// The fields that need the pod's place, or have classes of their own making.
    fn derived(cluster: &'a Cluster, name: &str) -> Option<Self> {
        let record = |pod| cluster.pod_record(pod);
        let field = match name {
            "node" => Self::by_id(cluster, |pod| Some(cluster.node_of(pod)?.0.into())),
            "removed" => Self::by_id(cluster, |pod| Some(cluster.is_removed(pod).into())),
            "phase" => Self::by_id(cluster, move |pod| Some(record(pod).status.phase as i64))
                .with_value(move |pod| to_json(record(pod).status.phase)),
            "conditions" => Self::by_id(cluster, move |pod| {
                let changed = &record(pod).changed_status;
                let class = changed.map_or(2 * pod.0, |_| 2 * changed.class() + 1);
                Some(class.into())
            })
            .with_value(move |pod| record(pod).conditions_json()),
            "current-annotations" => Self::by_id(cluster, move |pod| {
                let PodRecord { annotations, annotated, .. } = record(pod);
                let written = annotated.as_ref().map(|_| 2 * annotated.class() + 1);
                Some(written.unwrap_or(2 * annotations.class()).into())
            })
            .with_value(move |pod| to_json(record(pod).current_annotations())),
            "ephemeral-claims" => {
                return Some(Self::own_claims(cluster, |it| {
                    to_json(Vec::from_iter(it.ephemeral_claims()))
                }));
            }
            "resource-claims" => {
                return Some(Self::own_claims(cluster, |it| {
                    to_json(Vec::from_iter(it.resource_claims()))
                }));
            }
            _ => return None,
        };
        Some(field.that_changes())
    }

    /// A pod with claims that are named after it is in a class of its own.
    fn own_claims(cluster: &'a Cluster, show: fn(&PodRecord) -> String) -> Self {
        let class = move |pod: PodId| match &cluster.pod_record(pod).claims {
            claims if claims.has_own() => 2 * pod.0 + 1,
            claims => 2 * claims.class(),
        };
        Self::by_id(cluster, move |pod| Some(class(pod).into()))
            .with_value(move |pod| show(cluster.pod_record(pod)))
    }
}

impl<'a> NodeField<'a> {
    pub(crate) fn named(cluster: &'a Cluster, name: &'a str) -> Result<Self, String> {
        let (stem, key) = stem_and_key(name);
        (Self::derived(cluster, stem, key).or_else(|| NodeRecord::field(cluster, stem, key)))
            .map(|field| Self { name, ..field })
            .ok_or_else(|| format!("this host knows no node field {name:?}"))
    }

    /// What changed after a revision, or everything for revision 0.
    pub(crate) fn column(&self, since: u64) -> Column {
        let changed = match (since, self.changes) {
            (0, _) => None,
            (_, true) => (self.cluster.journal.since(since))
                .map(|changes| changes.filter_map(|(_, node)| Some(node?.0)).collect()),
            (_, false) => Some(Vec::new()),
        };
        self.read(changed, self.cluster.node_count(), NodeId)
    }

    /// The fields that need the node's pods, or the other nodes.
    fn derived(cluster: &'a Cluster, stem: &str, key: &'a str) -> Option<Self> {
        let resource = Resource::from(key);
        let sum = |sum: Sum, resource: Resource| {
            let entry = move |node: NodeId| Some(cluster.sum_on(node, sum, &resource));
            Self::by_id(cluster, entry).that_changes()
        };
        Some(match stem {
            "requested:" => sum(Sum::Requested, resource),
            "held:" => sum(Sum::Held, resource),
            "scored:" => sum(Sum::Scored, resource),
            "usage:" => {
                Self::by_id(cluster, move |node| cluster.usage(node, &resource)).that_changes()
            }
            "usage-average:" => {
                Self::by_id(cluster, move |node| cluster.average_usage(node, &resource))
                    .that_changes()
            }
            "pods-revision" => {
                Self::by_id(cluster, |node| Some(cluster.pods_revision(node) as i64)).that_changes()
            }
            "removed" => Self::by_id(cluster, |node| Some((!cluster.has_node(node)).into())),
            "label:" => {
                let topology = cluster.topology(key);
                Self::by_id(cluster, |node| Some(topology.domain_of(node)?.into()))
                    .with_value(|node| to_json(cluster.node_record(node).labels.get(key)))
            }
            _ => return None,
        })
    }
}
