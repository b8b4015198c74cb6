//! Copies what a trial needs out of a cluster.

use std::io::{self, Write};

use serde_json::{Map, Value, json};

use super::api::ApiError;
use super::kinds::{self, Kind};
use super::list::list;
use super::scrub::scrub;
use super::session::Session;
use crate::error::Result;
use crate::input::SNAPSHOT_VERSION;
use crate::progress;
use crate::text::Plain;

/// Whether to keep environment values, commands and the like.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Detail {
    Scrubbed,
    Whole,
}

/// A cluster's objects, each as compact JSON.
pub(crate) struct Snapshot {
    /// Each kind as `listedKinds` has it.
    pub(super) kinds: Vec<(String, Vec<Box<str>>)>,
    pub(super) taken: jiff::Timestamp,
    pub(super) detail: Detail,
    pub(super) kubernetes_version: Option<String>,
}

impl Snapshot {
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
        let mut snapshot =
            Self { kinds: Vec::new(), taken: jiff::Timestamp::now(), detail, kubernetes_version };
        for (kind, missed) in wanted {
            progress::step(format_args!("listing {kind}"));
            let listing = list(&session.api, &kind, |json| entry(&kind, json, detail));
            match session.runtime.block_on(listing) {
                Ok(listing) => snapshot.kinds.push((kind.to_string(), listing.items)),
                Err(error) => match excuse(&kind, &error) {
                    Some(why) => warn(&kind.to_string(), why, missed),
                    None => return Err(session.failed(&format!("list {kind}"), &error)),
                },
            }
        }
        Ok(snapshot)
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
            "scrubbed": self.detail == Detail::Scrubbed,
            "snapshotVersion": SNAPSHOT_VERSION,
        });
        if let Some(version) = &self.kubernetes_version {
            metadata["kubernetesVersion"] = json!(version);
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

fn entry(kind: &Kind, json: &str, detail: Detail) -> serde_json::Result<Box<str>> {
    // The items of a typed list do not say what they are.
    let mut fields: Map<String, Value> = serde_json::from_str(json)?;
    fields.insert("apiVersion".to_owned(), json!(kind.api_version));
    fields.insert("kind".to_owned(), json!(kind.name));
    let mut object = Value::Object(fields);
    if detail == Detail::Scrubbed {
        scrub(&mut object);
    }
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
            let object = entry(&kind, json, Detail::Scrubbed).unwrap();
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
            taken: "2027-01-15T08:00:00.5Z".parse().unwrap(),
            detail: Detail::Scrubbed,
            kubernetes_version: None,
        };
        let mut written = Vec::new();
        snapshot.write(&mut written).unwrap();
        assert_eq!(String::from_utf8(written).unwrap(), VERSION_1);
    }
}
