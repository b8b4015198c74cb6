//! Copies what a trial needs out of a cluster.

use std::cell::RefCell;
use std::io::{self, Write};

use itertools::Itertools;
use serde_json::{Map, Value, json};

use super::api::ApiError;
use super::kinds::{self, Kind};
use super::list::list;
use super::session::Session;
use super::sharing::{Dropped, Scrubber, anonymize};
use crate::cluster::object::Parsed;
use crate::error::Result;
use crate::input::SNAPSHOT_VERSION;
use crate::progress;
use crate::text::{Plain, shorten};

/// How much of each object is kept.
#[derive(Clone, PartialEq)]
pub(crate) enum Detail {
    Whole,
    /// Without free text, but for these fields and annotations.
    Scrubbed {
        keep: Vec<String>,
    },
    Anonymous,
}

/// A cluster's objects, each as compact JSON.
pub(crate) struct Snapshot {
    /// Each kind as `listedKinds` has it.
    pub(super) kinds: Vec<(String, Vec<Box<str>>)>,
    pub(super) taken: jiff::Timestamp,
    pub(super) detail: Detail,
    pub(super) kubernetes_version: Option<String>,
    pub(super) dropped: Dropped,
    /// Those that kubetrial cannot read.
    pub(super) omitted_pods: usize,
}

impl Snapshot {
    pub(super) fn empty(taken: jiff::Timestamp, kubernetes_version: Option<String>) -> Self {
        let (detail, dropped) = (Detail::Scrubbed { keep: Vec::new() }, Dropped::default());
        Self { kinds: Vec::new(), taken, detail, kubernetes_version, dropped, omitted_pods: 0 }
    }

    /// Lists the kinds that a trial reads, and those in `more`. Warns of each that it cannot have.
    pub fn take(session: &Session, more: &[String], detail: Detail) -> Result<Self> {
        let mut wanted = Vec::from(kinds::FOR_TRIAL);
        wanted.extend(session.find_taint_rules().map(|kind| (kind, "taints on devices")));
        for name in more {
            let missed = "these objects, if a plugin reads them";
            match session.find_kind(name)? {
                Some(kind) if wanted.iter().any(|(known, _)| *known == kind) => {}
                Some(kind) => wanted.push((kind, missed)),
                None => warn(&Plain(name).to_string(), "is not installed", missed),
            }
        }

        // Without it, a trial goes by the kubelets.
        let server =
            session.runtime.block_on(session.api.get::<Value>("/version")).unwrap_or_default();
        let kubernetes_version = server["gitVersion"].as_str().map(String::from);
        let scrubber = match &detail {
            Detail::Whole => None,
            Detail::Scrubbed { keep } => Some(RefCell::new(Scrubber::keeping(keep.clone()))),
            Detail::Anonymous => Some(RefCell::default()),
        };
        let mut snapshot =
            Self { detail, ..Self::empty(jiff::Timestamp::now(), kubernetes_version) };
        for (kind, missed) in wanted {
            progress::step(format_args!("listing {kind}"));
            let listing = list(&session.api, &kind, |json| entry(&kind, json, scrubber.as_ref()));
            match session.runtime.block_on(listing) {
                Ok(listing) => snapshot.add(&kind, listing.items),
                Err(error) => match excuse(&kind, &error) {
                    Some(why) => warn(&kind.to_string(), why, missed),
                    None => return Err(session.failed(&format!("list {kind}"), &error)),
                },
            }
        }
        if snapshot.detail == Detail::Anonymous {
            progress::step(format_args!("replacing names"));
            anonymize(snapshot.kinds.iter_mut().flat_map(|(_, objects)| objects).collect());
        } else if let Some(scrubber) = scrubber {
            snapshot.dropped = scrubber.into_inner().dropped;
            snapshot.tell_what_was_dropped();
        }
        Ok(snapshot)
    }

    /// Whoever may create a pod could otherwise make every snapshot unreadable.
    fn add(&mut self, kind: &Kind, mut objects: Vec<Box<str>>) {
        if *kind == kinds::POD {
            let listed = objects.len();
            objects.retain(|json| {
                let parsed = Parsed::parse(json.to_string().into(), None);
                parsed.inspect_err(|why| tracing::warn!("leaving out {why}")).is_ok()
            });
            self.omitted_pods = listed - objects.len();
        }
        self.kinds.push((kind.to_string(), objects));
    }

    fn tell_what_was_dropped(&self) {
        let Dropped { fields, annotations } = &self.dropped;
        for (what, names) in
            [("the fields", fields), ("the values of the annotations", annotations)]
        {
            if !names.is_empty() {
                let names = shorten(names.iter().join(", "), 600);
                tracing::info!("dropped {what} {}; --keep NAME keeps one", Plain(&names));
            }
        }
    }

    /// The numbers of nodes, of pods and of all other objects.
    pub fn counts(&self) -> [usize; 3] {
        self.kinds.iter().fold([0; 3], |mut counts, (kind, objects)| {
            let place = [kinds::NODE, kinds::POD].iter().position(|known| known.name == **kind);
            counts[place.unwrap_or(2)] += objects.len();
            counts
        })
    }

    /// Writes a `kind: List` with an object a line, which suits `grep` and `diff`.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let listed: Vec<_> = self.kinds.iter().map(|(kind, _)| kind).collect();
        let taken = self.taken.strftime("%FT%TZ").to_string();
        let mut metadata = json!({
            "creationTimestamp": taken,
            "listedKinds": listed,
            "scrubbed": self.detail != Detail::Whole,
            "snapshotVersion": SNAPSHOT_VERSION,
        });
        if let Some(version) = &self.kubernetes_version {
            metadata["kubernetesVersion"] = json!(version);
        }
        if self.detail == Detail::Anonymous {
            metadata["anonymized"] = json!(true);
        }
        if !self.dropped.fields.is_empty() || !self.dropped.annotations.is_empty() {
            metadata["dropped"] = json!(self.dropped);
        }
        if self.omitted_pods > 0 {
            metadata["omittedPods"] = json!(self.omitted_pods);
        }
        write!(out, r#"{{"apiVersion":"v1","kind":"List","metadata":{metadata},"items":["#)?;
        for (place, object) in self.kinds.iter().flat_map(|(_, objects)| objects).enumerate() {
            write!(out, "{}\n{object}", if place == 0 { "" } else { "," })?;
        }
        out.write_all(b"\n]}\n")
    }
}

/// Why a snapshot may go on without a kind. There is no trial without nodes or pods.
fn excuse(kind: &Kind, error: &ApiError) -> Option<&'static str> {
    match error.code()? {
        _ if [kinds::NODE, kinds::POD].contains(kind) => None,
        403 => Some("is forbidden to this user"),
        404 => Some("is not installed"),
        500.. if !kind.can_be_watched() => Some("is not available"),
        _ => None,
    }
}

fn warn(kind: &str, why: &str, missed: &str) {
    tracing::warn!("{kind} {why}: a trial will miss {missed}");
}

fn entry(
    kind: &Kind,
    json: &str,
    scrubber: Option<&RefCell<Scrubber>>,
) -> serde_json::Result<Box<str>> {
    // The items of a typed list do not say what they are.
    let mut fields: Map<String, Value> = serde_json::from_str(json)?;
    fields.insert("apiVersion".to_owned(), json!(kind.api_version));
    fields.insert("kind".to_owned(), json!(kind.name));
    let mut object = Value::Object(fields);
    scrubber.inspect(|it| it.borrow_mut().scrub(&mut object));
    Ok(serde_json::to_string(&object)?.into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::{self, Cluster};

    /// Users keep such files, so this text must never change, and every release must read it.
    const VERSION_1: &str = r#"{"apiVersion":"v1","kind":"List","metadata":{"creationTimestamp":"2027-01-15T08:00:00Z","listedKinds":["Node","Pod","PodDisruptionBudget.policy"],"scrubbed":true,"snapshotVersion":1},"items":[
{"apiVersion":"v1","kind":"Node","metadata":{"name":"a"}},
{"apiVersion":"v1","kind":"Pod","metadata":{"name":"web-0","namespace":"shop"},"spec":{"nodeName":"a"}}
]}
"#;

    #[test]
    fn version_1_is_read_whole() {
        let cluster = Cluster::from_yaml(VERSION_1).unwrap();
        assert_eq!(cluster.pod("shop/web-0").unwrap().node().unwrap().name(), "a");
        let has = |kind: Kind| cluster.has_kind(&cluster::Kind::new(&kind.api_version, &kind.name));
        assert!(has(kinds::BUDGET) && !has(kinds::SERVICE));
    }

    #[test]
    fn a_later_version_is_refused_but_a_later_key_is_not() {
        let with = |end| VERSION_1.replace(r#""snapshotVersion":1"#, end);
        assert!(Cluster::from_yaml(&with(r#""snapshotVersion":1,"later":{}"#)).is_ok());
        let refusal = Cluster::from_yaml(&with(r#""snapshotVersion":2"#)).err().unwrap();
        support::assert_says(refusal, "version 2");
    }

    #[test]
    fn version_1_is_what_is_written() {
        let one = |kind: Kind, json| {
            let object = entry(&kind, json, Some(&RefCell::default())).unwrap();
            (kind.to_string(), vec![object])
        };
        let pod =
            r#"{"metadata": {"name": "web-0", "namespace": "shop"}, "spec": {"nodeName": "a"}}"#;
        let snapshot = Snapshot {
            kinds: vec![
                one(kinds::NODE, r#"{"metadata": {"name": "a"}}"#),
                one(kinds::POD, pod),
                (kinds::BUDGET.to_string(), Vec::new()),
            ],
            ..Snapshot::empty("2027-01-15T08:00:00.5Z".parse().unwrap(), None)
        };
        let mut written = Vec::new();
        snapshot.write(&mut written).unwrap();
        assert_eq!(String::from_utf8(written).unwrap(), VERSION_1);
    }
}
