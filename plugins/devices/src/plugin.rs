//! The extension points.

use kubetrial_guest::ObjectName;
use kubetrial_guest::prelude::*;

use crate::allocation::allocation;
use crate::claims::Claims;
use crate::inventory::Inventory;
use crate::objects::{CLAIM, TEMPLATE};
use crate::requests::Requests;
use crate::search::{Pick, Search, Unknown};
use crate::selectors::Selectors;

const NO_DEVICES: &str = "cannot allocate all claims";
const ELSEWHERE: &str = "resourceclaim not available on the node";
/// The devices that may be tried in one call, and for each of its nodes. This stands for
/// `filterTimeout`, which would make an answer depend on the machine.
const STEPS: (usize, usize) = (200_000, 100);
const REMEMBERED_REQUESTS: usize = 64;

#[derive(Default)]
pub struct DynamicResources {
    /// Read when the first unallocated claim is met.
    allocator: Option<Allocator>,
    /// The error is for a pod that no node will do for.
    attempt: Option<(Pod, Result<Claims, Status>)>,
}

struct Allocator {
    inventory: Inventory,
    selectors: Selectors,
    /// The current pod's are the last.
    requests: Vec<Requests>,
}

impl Plugin for DynamicResources {
    const DESCRIPTION: &str = "Places pods where their ResourceClaims can be given devices.";
    type Args = NoArgs;

    fn new(_: NoArgs, _: &Handle) -> Result<Self> {
        Ok(Self::default())
    }
}

impl Allocator {
    fn prepare(&mut self, handle: &Handle, claims: &Claims) -> Result<Result<(), Status>> {
        let asked: Vec<_> = claims.unallocated.iter().map(|(_, asked)| asked.clone()).collect();
        let requests = match self.requests.iter().rposition(|known| known.claims == asked) {
            Some(place) => Ok(self.requests.remove(place)),
            None => Requests::new(handle, asked, &mut self.selectors)?,
        };
        if self.requests.len() == REMEMBERED_REQUESTS {
            self.requests.remove(0);
        }
        Ok(requests.map(|requests| self.requests.push(requests)))
    }

    fn search(&mut self, node: Node, steps: &mut usize) -> Result<Option<Vec<Pick>>, Unknown> {
        let Self { inventory, selectors, requests } = self;
        let requests = &requests[requests.len() - 1];
        Search { inventory, requests, selectors, steps, picks: Vec::new() }
            .run(&inventory.reachable_from(node))
    }

    /// None if the node will not do.
    #[inline]
    fn score(&mut self, node: Node, steps: &mut usize) -> Result<Option<u32>, Unknown> {
        let (current, revision) = (self.requests.len() - 1, self.inventory.revision_of(node));
        if self.requests[current].answers[node.index()].0 != revision {
            let score = self.search(node, steps)?.map(|picks| self.requests[current].score(&picks));
            self.requests[current].answers[node.index()] = (revision, score);
        }
        Ok(self.requests[current].answers[node.index()].1)
    }
}

/// A pod's claims, with an allocator if any of them needs devices.
type Prepared<'a> = Result<(&'a mut Claims, Option<&'a mut Allocator>), Status>;

impl DynamicResources {
    fn prepared(&mut self, handle: &Handle, pod: Pod) -> Result<Prepared<'_>> {
        let claims = match self.attempt.take().filter(|(subject, _)| *subject == pod) {
            Some((_, claims)) => claims,
            None => self.read(handle, pod).or_else(|it| handle.blame_object(pod, it).map(Err))?,
        };
        let claims = self.attempt.insert((pod, claims)).1.as_mut().map_err(|status| status.clone());
        Ok(claims.map(|claims| {
            let allocator = self.allocator.as_mut().filter(|_| !claims.unallocated.is_empty());
            (claims, allocator)
        }))
    }

    fn read(&mut self, handle: &Handle, pod: Pod) -> Result<Result<Claims, Status>> {
        Ok(match Claims::of(handle, pod)? {
            Ok(claims) if !claims.unallocated.is_empty() => {
                self.allocator(handle)?.prepare(handle, &claims)?.map(|()| claims)
            }
            other => other,
        })
    }

    fn allocator(&mut self, handle: &Handle) -> Result<&mut Allocator> {
        let read = || -> Result<_> {
            let (inventory, selectors) = (Inventory::read(handle)?, Selectors::new()?);
            Ok(Allocator { inventory, selectors, requests: Vec::new() })
        };
        let allocator = self.allocator.take().map_or_else(read, Ok)?;
        Ok(self.allocator.insert(allocator))
    }

    /// kube-scheduler ends the whole attempt at an error on any node, so the pod gets none.
    fn give_up(&mut self, handle: &Handle, pod: Pod, Unknown(what): Unknown) -> Status {
        handle.not_modelled(pod, &what);
        let status = Status::unresolvable(what);
        self.attempt = Some((pod, Err(status.clone())));
        status
    }
}

impl WatchObjects for DynamicResources {
    fn on_object(&mut self, handle: &Handle, object: &ObjectName) -> Result<()> {
        self.attempt = None;
        match &mut self.allocator {
            Some(Allocator { inventory, .. }) if object.is_of_kind(CLAIM) => {
                // The next pod that needs devices reads them all again, and meets the error there.
                if inventory.follow_claim(handle, &object.namespace, &object.name).is_err() {
                    self.allocator = None;
                }
            }
            _ if !object.kind.ends_with(".resource.k8s.io") || object.is_of_kind(TEMPLATE) => {}
            _ => self.allocator = None,
        }
        Ok(())
    }
}

impl PreFilter for DynamicResources {
    fn pre_filter(&mut self, handle: &Handle, pod: Pod) -> Result<PreFilterResult> {
        self.attempt = None;
        Ok(self.prepared(handle, pod)?.err().unwrap_or_default().into())
    }
}

impl Filter for DynamicResources {
    fn filter(&mut self, handle: &Handle, pod: Pod, node: Node) -> Result<Status> {
        Ok(self.filter_nodes(handle, pod, &[node])?.at(0).clone())
    }

    fn filter_nodes(&mut self, handle: &Handle, pod: Pod, nodes: &[Node]) -> Result<Statuses> {
        let (claims, mut allocator) = match self.prepared(handle, pod)? {
            Ok(prepared) => prepared,
            Err(status) => return Ok(Statuses::all(status, nodes.len())),
        };
        let mut statuses = Statuses::all(Status::SUCCESS, nodes.len());
        let [no_devices, elsewhere] =
            [NO_DEVICES, ELSEWHERE].map(|it| statuses.intern(Status::unresolvable(it)));
        let mut steps = STEPS.0 + STEPS.1 * nodes.len();
        for (place, &node) in nodes.iter().enumerate() {
            for claim in &mut claims.allocated {
                if claim.nodes.as_ref().is_some_and(|nodes| !nodes.contains(node)) {
                    claim.was_in_the_way = true;
                    statuses.set_id(place, elsewhere);
                }
            }
            match allocator.as_mut().map(|allocator| allocator.score(node, &mut steps)) {
                Some(Err(unknown)) => {
                    return Ok(Statuses::all(self.give_up(handle, pod, unknown), nodes.len()));
                }
                Some(Ok(None)) => statuses.set_id(place, no_devices),
                None | Some(Ok(Some(_))) => {}
            }
        }
        Ok(statuses)
    }
}

impl PostFilter for DynamicResources {
    /// Frees a claim that ties the pod to nodes which will not take it.
    fn post_filter(&mut self, handle: &Handle, pod: Pod, _: &Statuses) -> Result<PostFilterResult> {
        let Ok((claims, _)) = self.prepared(handle, pod)? else {
            return Ok(Status::unschedulable("no new claims to deallocate").into());
        };
        let Some(claim) =
            claims.allocated.iter().find(|it| it.was_in_the_way && !it.has_other_users)
        else {
            return Ok(Status::unschedulable("still not schedulable").into());
        };
        handle.deallocate_claim(&claim.name)?;
        handle.activate(&[pod]);
        Ok(Status::unschedulable("deallocation of ResourceClaim completed").into())
    }
}

impl PreScore for DynamicResources {
    fn pre_score(&mut self, handle: &Handle, pod: Pod, _: &[Node]) -> Result<Status> {
        let allocator = self.prepared(handle, pod)?.ok().and_then(|(_, allocator)| allocator);
        let requests = allocator.and_then(|allocator| allocator.requests.last());
        let has_ranks = requests.is_some_and(|requests| requests.all.iter().any(|it| it.is_ranked));
        Ok(if has_ranks && handle.kubernetes_minor_version() >= 35 {
            Status::SUCCESS
        } else {
            Status::SKIP
        })
    }
}

impl Score for DynamicResources {
    fn score(&mut self, handle: &Handle, pod: Pod, node: Node) -> Result<i64> {
        let Ok((_, Some(allocator))) = self.prepared(handle, pod)? else { return Ok(0) };
        Ok(allocator.score(node, &mut { STEPS.0 }).ok().flatten().unwrap_or(0).into())
    }

    fn normalize(&mut self, _: &Handle, _: Pod, _: &[Node], scores: &mut [i64]) -> Result<()> {
        let highest = scores.iter().copied().fold(1, i64::max);
        scores.iter_mut().for_each(|score| *score = *score * MAX_SCORE / highest);
        Ok(())
    }
}

impl Reserve for DynamicResources {
    fn reserve(&mut self, handle: &Handle, pod: Pod, node: Node) -> Result<Status> {
        let (claims, allocator) = match self.prepared(handle, pod)? {
            Ok(prepared) => prepared,
            Err(status) => return Ok(status),
        };
        claims.allocated.iter().try_for_each(|claim| handle.reserve_claim(&claim.name))?;
        let Some(allocator) = allocator else { return Ok(Status::SUCCESS) };
        let picks = match allocator.search(node, &mut { STEPS.0 }) {
            Ok(Some(picks)) => picks,
            Ok(None) => return Ok(Status::unresolvable(NO_DEVICES)),
            Err(unknown) => return Ok(self.give_up(handle, pod, unknown)),
        };
        let (inventory, requests) =
            (&allocator.inventory, &allocator.requests[allocator.requests.len() - 1]);
        if picks.iter().any(|it| !inventory.devices[it.device].spec.binding_conditions.is_empty()) {
            handle.not_modelled(pod, "the binding conditions of a device");
        }
        for (place, (name, _)) in claims.unallocated.iter().enumerate() {
            let own: Vec<_> =
                picks.iter().filter(|it| requests.claim_of(it.choice) == place).collect();
            handle.allocate_claim(name, &allocation(inventory, requests, &own, (pod, node)))?;
        }
        Ok(Status::SUCCESS)
    }

    /// The host frees the claims, and tells of that.
    fn unreserve(&mut self, _: &Handle, _: Pod, _: Node) {}
}
