//! Looks for devices on one node that meet all of a pod's requests together.

use crate::inventory::{DeviceId, Inventory};
use crate::objects::{AllocationMode, Amounts, Attribute, lookup};
use crate::requests::{Alternative, Requests};
use crate::selectors::Selectors;

const MOST_DEVICES_IN_A_CLAIM: usize = 32;
const MOST_ALTERNATIVES: u32 = 8;

/// Why it cannot be told whether a node would do. It reads well as something that is not modelled.
#[derive(Clone)]
pub struct Unknown(pub String);

/// One alternative of one request, by their places.
#[derive(Clone, Copy, PartialEq)]
pub struct Choice {
    pub request: usize,
    pub alternative: usize,
}

pub struct Pick {
    pub choice: Choice,
    pub device: DeviceId,
    /// What it takes of a device that can be shared.
    pub share: Amounts,
}

pub struct Search<'a> {
    pub inventory: &'a Inventory,
    pub requests: &'a Requests,
    pub selectors: &'a mut Selectors,
    /// How many more devices may be tried.
    pub steps: &'a mut usize,
    pub picks: Vec<Pick>,
}

impl Requests {
    pub fn alternative(&self, choice: Choice) -> &Alternative {
        &self.all[choice.request].alternatives[choice.alternative]
    }

    pub fn claim_of(&self, choice: Choice) -> usize {
        self.all[choice.request].claim
    }

    /// The earlier the alternatives, the higher.
    pub fn score(&self, picks: &[Pick]) -> u32 {
        let choices = picks.chunk_by(|one, next| one.choice == next.choice).map(|it| it[0].choice);
        let ranked = choices.filter(|choice| self.all[choice.request].is_ranked);
        ranked.map(|choice| MOST_ALTERNATIVES.saturating_sub(choice.alternative as u32)).sum()
    }
}

impl Search<'_> {
    /// The first that will do, in the order of the requests and of `devices`.
    pub fn run(mut self, devices: &[DeviceId]) -> Result<Option<Vec<Pick>>, Unknown> {
        Ok(self.meet_from(0, devices)?.then_some(self.picks))
    }

    /// Meets a request and all after it, or leaves the picks as they were.
    fn meet_from(&mut self, request: usize, devices: &[DeviceId]) -> Result<bool, Unknown> {
        let Some(wanted) = self.requests.all.get(request) else { return Ok(true) };
        for (alternative, Alternative { ask, .. }) in wanted.alternatives.iter().enumerate() {
            let choice = Choice { request, alternative };
            let is_met = match ask.allocation_mode {
                AllocationMode::All => {
                    let all = self.all_selected(choice, devices)?;
                    !all.is_empty() && self.pick(choice, all.len(), &all, devices)?
                }
                _ => self.pick(choice, ask.count.max(1), devices, devices)?,
            };
            if is_met {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn all_selected(
        &mut self,
        choice: Choice,
        devices: &[DeviceId],
    ) -> Result<Vec<DeviceId>, Unknown> {
        let mut all = Vec::new();
        for &id in devices {
            if !self.inventory.pools[self.inventory.devices[id].pool].is_complete {
                return Err(Unknown(
                    "a request for all devices of a pool that lacks slices".into(),
                ));
            }
            if self.share_of(choice, id).is_some() && self.is_selected(choice, id)? {
                all.push(id);
            }
        }
        Ok(all)
    }

    /// Picks `count` of the candidates, and goes on to the next request.
    fn pick(
        &mut self,
        choice: Choice,
        count: usize,
        candidates: &[DeviceId],
        devices: &[DeviceId],
    ) -> Result<bool, Unknown> {
        if count == 0 {
            return self.meet_from(choice.request + 1, devices);
        }
        let claim = self.requests.claim_of(choice);
        let of_claim = self.picks.iter().filter(|it| self.requests.claim_of(it.choice) == claim);
        if of_claim.count().saturating_add(count) > MOST_DEVICES_IN_A_CLAIM {
            return Ok(false);
        }
        for (place, &device) in candidates.iter().enumerate() {
            let Some(share) = self.available(choice, device) else { continue };
            if !self.is_selected(choice, device)? {
                continue;
            }
            let rest = &candidates[place + 1..];
            let possible = rest.iter().filter(|other| self.available(choice, **other).is_some());
            if possible.take(count - 1).count() < count - 1 {
                break;
            }
            *self.steps = (self.steps.checked_sub(1)).ok_or_else(|| {
                Unknown("requests for devices that take too long to solve".into())
            })?;
            self.picks.push(Pick { choice, device, share });
            if self.pick(choice, count - 1, rest, devices)? {
                return Ok(true);
            }
            self.picks.pop();
        }
        Ok(false)
    }

    fn is_selected(&mut self, choice: Choice, id: DeviceId) -> Result<bool, Unknown> {
        for selector in &self.requests.alternative(choice).selectors {
            if !self.selectors.matches(*selector, self.inventory, id)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn share_of(&self, choice: Choice, id: DeviceId) -> Option<Amounts> {
        let (device, ask) = (&self.inventory.devices[id], &self.requests.alternative(choice).ask);
        device.spec.share_for(&self.inventory.pools[device.pool].driver, &ask.capacity.requests)
    }

    /// What would be taken of a device, unless something rules it out without a selector being run.
    fn available(&self, choice: Choice, id: DeviceId) -> Option<Amounts> {
        let (device, wanted) = (&self.inventory.devices[id], self.requests.alternative(choice));
        let mut picked = self.picks.iter().filter(|pick| pick.device == id);
        if wanted.selectors.iter().any(|selector| self.selectors.has_refused(*selector, id)) {
            return None;
        }
        let share = self.share_of(choice, id)?;
        let is_free = if wanted.ask.admin_access {
            !picked.any(|it| self.requests.claim_of(it.choice) == self.requests.claim_of(choice))
        } else if device.spec.allow_multiple_allocations {
            let shares = device.held.iter().flatten().chain(picked.map(|pick| &pick.share));
            device.held.iter().all(Option::is_some)
                && device.spec.has_room_for(shares.chain([&share]))
        } else {
            device.held.is_empty() && picked.next().is_none()
        };
        let is_picked = |other| self.picks.iter().any(|pick| pick.device == other);
        let is_available = is_free
            && device.spec.taints.iter().all(|taint| wanted.ask.tolerates(taint))
            && wanted.constraints.iter().all(|constraint| self.keeps(choice, *constraint, id))
            && (wanted.ask.admin_access || self.inventory.counters_allow(id, is_picked));
        is_available.then_some(share)
    }

    fn keeps(&self, choice: Choice, place: usize, id: DeviceId) -> bool {
        let claim = self.requests.claim_of(choice);
        let constraint = &self.requests.claims[claim].constraints[place];
        let must_match = constraint.match_attribute.is_some();
        let name = constraint.match_attribute.as_ref().or(constraint.distinct_attribute.as_ref());
        let value = |id: DeviceId| -> Option<&Attribute> {
            let device = &self.inventory.devices[id];
            lookup(&device.spec.attributes, &self.inventory.pools[device.pool].driver, name?)
        };
        let mut fellows = self.picks.iter().filter(|pick| {
            self.requests.claim_of(pick.choice) == claim
                && self.requests.alternative(pick.choice).constraints.contains(&place)
        });
        let own = value(id).filter(|own| **own != Attribute::default());
        own.is_some() && fellows.all(|pick| (value(pick.device) == own) == must_match)
    }
}
