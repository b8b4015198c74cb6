//! Which pods of a node have to go.
//!
//! Upstream takes them all away and puts them back one at a time, running the filters after each.
//! The same victims follow from far fewer runs, given that a filter which fails goes on failing as
//! more pods come back.

use kubetrial_guest::prelude::*;

use super::prospect::Prospect;

/// A pod, in the order of being put back.
struct Turn {
    pod: Pod,
    breaks_budget: bool,
    goes: bool,
}

impl Prospect {
    pub fn what_if_all_go(&self, handle: &Handle) -> Result<Status> {
        let pods: Vec<_> = self.pods.iter().map(|&(_, pod)| pod).collect();
        self.what_if(handle, &pods)
    }

    /// The victims, given that the pod passes once all have gone.
    pub fn candidate(&self, handle: &Handle) -> Result<Candidate> {
        let mut turns = self.turns(handle);
        // The pod is known to pass after this many turns.
        let mut settled = 0;
        while settled < turns.len() {
            self.propose(&mut turns, settled);
            let mut failing = turns.len();
            if self.passes_after(handle, &turns, failing)? {
                break;
            }
            // Something other than resources is in the way. Find the first pod that is.
            while settled + 1 < failing {
                let middle = settled.midpoint(failing);
                match self.passes_after(handle, &turns, middle)? {
                    true => settled = middle,
                    false => failing = middle,
                }
            }
            turns[settled].goes = true;
            settled += 1;
        }
        turns.retain(|turn| turn.goes);
        let ranked = self.pods.iter().map(|&(_, pod)| pod);
        let victims = ranked.filter(|&pod| turns.iter().any(|turn| turn.pod == pod));
        let mut candidate = Candidate::new(self.node, victims.collect());
        candidate.budget_violations = turns.iter().filter(|turn| turn.breaks_budget).count() as u32;
        Ok(candidate)
    }

    /// Pods whose going would break a budget come first, and so have the best chance to stay.
    fn turns(&self, handle: &Handle) -> Vec<Turn> {
        let mut spent = Vec::new();
        let (mut turns, mut breaking) = (Vec::new(), 0);
        for &(_, pod) in &self.pods {
            let mut breaks_budget = false;
            for budget in handle.budgets_of(pod) {
                if !budget.selects_all && !budget.counted && !pod.labels().is_empty() {
                    spent.push(budget.id);
                    let times = spent.iter().filter(|&&id| id == budget.id).count();
                    breaks_budget |= times as i32 > budget.allowed;
                }
            }
            let place = if breaks_budget { breaking } else { turns.len() };
            turns.insert(place, Turn { pod, breaks_budget, goes: false });
            breaking += usize::from(breaks_budget);
        }
        turns
    }

    /// Decides the turns that are not settled as if only resources mattered.
    fn propose(&self, turns: &mut [Turn], settled: usize) {
        let mut spare: Vec<_> = self.shortages.iter().map(|it| (it, it.spare)).collect();
        for (place, Turn { pod, goes, .. }) in turns.iter_mut().enumerate() {
            if place >= settled {
                *goes = spare.iter().any(|(shortage, spare)| shortage.held_by(*pod) > *spare);
            }
            if !*goes {
                spare.iter_mut().for_each(|(shortage, spare)| *spare -= shortage.held_by(*pod));
            }
        }
    }

    fn passes_after(&self, handle: &Handle, turns: &[Turn], taken: usize) -> Result<bool> {
        let away = turns.iter().enumerate().filter(|&(place, turn)| turn.goes || place >= taken);
        let away: Vec<_> = away.map(|(_, turn)| turn.pod).collect();
        Ok(self.what_if(handle, &away)?.is_success())
    }

    fn what_if(&self, handle: &Handle, away: &[Pod]) -> Result<Status> {
        let status = handle.what_if(self.node, away, &[]);
        ensure!(status.code() != Code::Error, "{status}");
        Ok(status)
    }
}
