//! VolumeBinding.

mod available;
mod capacities;
mod claims;

use std::collections::BTreeMap;
use std::rc::Rc;

use kubetrial_guest::ObjectName;
use kubetrial_guest::prelude::*;

use self::available::AvailableVolumes;
use self::capacities::{Capacities, Capacity};
use self::claims::{Claims, Unbound};
use super::Found;
use super::objects::Volume;
use crate::common::{check, filter_as_batch, score_as_batch, skip_if};
use crate::resources::{Corner, curve};

const OUT_OF_REACH: &str = "node(s) didn't match PersistentVolume's node affinity";

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Args {
    /// Has no effect, since binding takes no time.
    bind_timeout_seconds: i64,
    /// The score for how much of its storage a claim would take. From 1.37, the less the better if
    /// left out.
    shape: Vec<Corner>,
}

pub struct VolumeBinding {
    /// None if nodes are not scored.
    curve: Option<Vec<u32>>,
    supply: Supply,
    /// The error is for a pod that no node will do for.
    found: Found<Result<Claims, Status>>,
}

impl Plugin for VolumeBinding {
    const DESCRIPTION: &str = "Places pods where their volumes are, can be found or can be made.";
    type Args = Args;

    fn new(Args { bind_timeout_seconds, mut shape }: Args, handle: &Handle) -> Result<Self> {
        check::in_range(&"bindTimeoutSeconds", bind_timeout_seconds, 0, i64::MAX)?;
        if shape.is_empty() && handle.kubernetes_minor_version() >= 37 {
            shape =
                vec![Corner { utilization: 0, score: 10 }, Corner { utilization: 100, score: 0 }];
        }
        let curve = (!shape.is_empty()).then(|| curve("shape", &shape)).transpose()?;
        Ok(Self { curve, supply: Supply::default(), found: Found::default() })
    }
}

/// What unbound claims can draw on. It is read when the first of them is met.
#[derive(Default)]
struct Supply {
    available: AvailableVolumes,
    capacities: Capacities,
}

/// Where a claim would get its volume.
enum Source {
    Spare(Rc<Volume>),
    /// From this capacity, if its driver reports any.
    Provisioner(Option<Rc<Capacity>>),
}

#[derive(Clone, Copy)]
enum Obstacle {
    NoVolume,
    NoStorage,
}

impl Obstacle {
    const ALL: [Self; 2] = [Self::NoVolume, Self::NoStorage];

    fn reason(self) -> &'static str {
        match self {
            Self::NoVolume => "node(s) didn't find available persistent volumes to bind",
            Self::NoStorage => "node(s) did not have enough free storage",
        }
    }
}

impl Supply {
    /// Fills `sources` with one for each claim.
    fn supply(
        &self,
        claims: &mut [Unbound],
        node: Node,
        sources: &mut Vec<Source>,
    ) -> Result<(), Obstacle> {
        sources.clear();
        let claim_count = claims.len();
        for unbound in claims {
            let is_chosen = |volume: &Rc<Volume>| {
                sources.iter().any(|it| matches!(it, Source::Spare(it) if Rc::ptr_eq(it, volume)))
            };
            let spare = (unbound.available.as_mut()).and_then(|search| {
                search.smallest_on(&self.available, node, claim_count, is_chosen)
            });
            sources.push(match (spare, unbound.tracked_size) {
                (Some(volume), _) => Source::Spare(volume),
                _ if !unbound.provisioned_on.contains(node) => return Err(Obstacle::NoVolume),
                (None, None) => Source::Provisioner(None),
                (None, Some(size)) => {
                    let capacity = self.capacities.with_room(unbound.claim.class(), size, node);
                    Source::Provisioner(Some(capacity.ok_or(Obstacle::NoStorage)?))
                }
            });
        }
        Ok(())
    }
}

impl VolumeBinding {
    fn claims(
        &mut self,
        handle: &Handle,
        pod: Pod,
    ) -> Result<(Result<&mut Claims, Status>, &Supply)> {
        let found = self.found.of(pod, || {
            Claims::of(handle, pod, &mut self.supply)
                .or_else(|it| handle.blame_object(pod, it).map(Err))
        })?;
        Ok((found.as_mut().map_err(|status| status.clone()), &self.supply))
    }
}

impl WatchObjects for VolumeBinding {
    fn on_object(&mut self, handle: &Handle, object: &ObjectName) -> Result<()> {
        self.found = Found::default();
        let Supply { available, capacities, .. } = &mut self.supply;
        // The next pod that needs them reads them all again, and meets the error there.
        if available
            .notice(handle, object)
            .and_then(|()| capacities.notice(handle, object))
            .is_err()
        {
            (*available, *capacities) = Default::default();
        }
        Ok(())
    }
}

impl PreFilter for VolumeBinding {
    fn pre_filter(&mut self, handle: &Handle, pod: Pod) -> Result<PreFilterResult> {
        self.found = Found::default();
        match self.claims(handle, pod)?.0 {
            Ok(claims) => skip_if(claims.reach.is_none() && claims.unbound.is_empty()),
            Err(status) => Ok(status.into()),
        }
    }
}

impl Filter for VolumeBinding {
    filter_as_batch!();

    fn filter_nodes(&mut self, handle: &Handle, pod: Pod, nodes: &[Node]) -> Result<Statuses> {
        let (Claims { reach, unbound }, supply) = match self.claims(handle, pod)? {
            (Ok(claims), supply) => (claims, supply),
            (Err(status), _) => return Ok(Statuses::all(status, nodes.len())),
        };
        let (mut statuses, mut sources) = (Statuses::all(Status::SUCCESS, nodes.len()), Vec::new());
        let out_of_reach = Status::unresolvable(OUT_OF_REACH);
        let alone = Obstacle::ALL.map(|it| statuses.intern(Status::unresolvable(it.reason())));
        let both =
            Obstacle::ALL.map(|it| statuses.intern(out_of_reach.clone().with_reason(it.reason())));
        let out_of_reach = statuses.intern(out_of_reach);
        for (place, &node) in nodes.iter().enumerate() {
            let is_in_reach = reach.as_ref().is_none_or(|nodes| nodes.contains(node));
            match (is_in_reach, supply.supply(unbound, node, &mut sources)) {
                (true, Ok(())) => {}
                (false, Ok(())) => statuses.set_id(place, out_of_reach),
                (true, Err(obstacle)) => statuses.set_id(place, alone[obstacle as usize]),
                (false, Err(obstacle)) => statuses.set_id(place, both[obstacle as usize]),
            }
        }
        Ok(statuses)
    }
}

impl PreScore for VolumeBinding {
    fn pre_score(&mut self, handle: &Handle, pod: Pod, _: &[Node]) -> Result<Status> {
        skip_if(
            self.curve.is_none()
                || !self.claims(handle, pod)?.0.is_ok_and(|it| !it.unbound.is_empty()),
        )
    }
}

/// For each class, what the claims ask and what they draw on. Spare volumes count if there are any,
/// and otherwise the provisioners' capacities.
fn draws<'a>(claims: &'a [Unbound], sources: &[Source]) -> BTreeMap<&'a str, (i128, i128)> {
    let has_spares = sources.iter().any(|source| matches!(source, Source::Spare(_)));
    let mut draws = BTreeMap::<_, (i128, i128)>::new();
    for (Unbound { claim, .. }, source) in claims.iter().zip(sources) {
        let (asked, there) = draws.get(claim.class()).copied().unwrap_or_default();
        let there = match source {
            Source::Spare(volume) => there + i128::from(volume.size()),
            Source::Provisioner(Some(capacity)) if !has_spares => capacity.total().into(),
            Source::Provisioner(_) => continue,
        };
        draws.insert(claim.class(), (asked + i128::from(claim.size().unwrap_or(0)), there));
    }
    draws
}

impl Score for VolumeBinding {
    score_as_batch!();

    fn score_nodes(&mut self, handle: &Handle, pod: Pod, nodes: &[Node]) -> Result<Vec<i64>> {
        let (curve, mut sources) = (self.curve.clone(), Vec::new());
        let (Some(curve), (Ok(claims), supply)) = (curve, self.claims(handle, pod)?) else {
            return Ok(vec![0; nodes.len()]);
        };
        let score = |&node: &Node| {
            _ = supply.supply(&mut claims.unbound, node, &mut sources);
            let draws = draws(&claims.unbound, &sources);
            let percent = |(asked, there): &(i128, i128)| (asked * 100).checked_div(*there);
            let heights =
                draws.values().map(|it| curve[percent(it).unwrap_or(100).clamp(0, 100) as usize]);
            (f64::from(heights.sum::<u32>()) / draws.len().max(1) as f64).round() as i64
        };
        Ok(nodes.iter().map(score).collect())
    }
}

impl Reserve for VolumeBinding {
    fn reserve(&mut self, handle: &Handle, pod: Pod, node: Node) -> Result<Status> {
        let (Ok(claims), supply) = self.claims(handle, pod)? else { return Ok(Status::SUCCESS) };
        let mut sources = Vec::new();
        // A profile may have it here and not at Filter.
        if supply.supply(&mut claims.unbound, node, &mut sources).is_err() {
            return Ok(Status::SUCCESS);
        }
        for (Unbound { claim, .. }, source) in claims.unbound.iter().zip(sources) {
            let claim = &claim.metadata.name;
            match source {
                Source::Spare(volume) => handle.bind_volume(claim, &volume.metadata.name)?,
                Source::Provisioner(capacity) => {
                    let from = capacity.as_ref().map(|it| &it.metadata);
                    handle.provision_volume(claim, from.map(|it| (&*it.namespace, &*it.name)))?;
                }
            }
        }
        Ok(Status::SUCCESS)
    }

    /// The host unbinds the claims, and tells of the volumes that are spare again.
    fn unreserve(&mut self, _: &Handle, _: Pod, _: Node) {}
}

impl WatchNodes for VolumeBinding {
    fn on_nodes(&mut self, _: &Handle, _: &[Node]) -> Result<()> {
        (self.supply, self.found) = Default::default();
        Ok(())
    }
}
