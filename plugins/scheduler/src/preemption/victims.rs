//! Which pods of a node have to go.
//!
//! Upstream takes them all away and puts them back one at a time, running the filters after each.
//! The same victims follow from far fewer runs, given that a filter which fails goes on failing as
//! more pods come back.

use kubetrial_guest::prelude::*;

use super::prospect::Prospect;

/// A pod, in the order of being put back.
struct Turn {
    /// Its place among the prospect's pods.
    place: usize,
    breaks_budget: bool,
    goes: bool,
}

impl Prospect {
    pub fn what_if_all_go(&self, handle: &Handle) -> Result<Status> {
        self.what_if(handle, &self.pods)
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
            // Something that arithmetic missed is in the way. Find the first pod that is.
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
        let places = (0..self.pods.len()).filter(|&place| turns.iter().any(|it| it.place == place));
        let victims = places.map(|place| self.pods[place]);
        let mut candidate = Candidate::new(self.node, victims.collect());
        candidate.budget_violations = turns.iter().filter(|turn| turn.breaks_budget).count() as u32;
        Ok(candidate)
    }

    /// Pods whose going would break a budget come first, and so have the best chance to stay.
    fn turns(&self, handle: &Handle) -> Vec<Turn> {
        let mut spent = Vec::new();
        let (mut turns, mut breaking) = (Vec::new(), 0);
        for (place, &pod) in self.pods.iter().enumerate() {
            let mut breaks_budget = false;
            for budget in handle.budgets_of(pod) {
                if !budget.selects_all && !budget.counted && !pod.labels().is_empty() {
                    spent.push(budget.id);
                    let times = spent.iter().filter(|&&id| id == budget.id).count();
                    breaks_budget |= times as i32 > budget.allowed;
                }
            }
            let turn = if breaks_budget { breaking } else { turns.len() };
            turns.insert(turn, Turn { place, breaks_budget, goes: false });
            breaking += usize::from(breaks_budget);
        }
        turns
    }

    /// Decides the turns that are not settled as if only the shortages mattered.
    fn propose(&self, turns: &mut [Turn], settled: usize) {
        let mut spare: Vec<_> = self.shortages.iter().map(|it| (it, it.spare)).collect();
        for (turn, Turn { place, goes, .. }) in turns.iter_mut().enumerate() {
            if turn >= settled {
                *goes = spare.iter().any(|(shortage, spare)| shortage.held[*place] > *spare);
            }
            if !*goes {
                spare.iter_mut().for_each(|(shortage, spare)| *spare -= shortage.held[*place]);
            }
        }
    }

    fn passes_after(&self, handle: &Handle, turns: &[Turn], taken: usize) -> Result<bool> {
        let away = turns.iter().enumerate().filter(|&(nth, turn)| turn.goes || nth >= taken);
        let away: Vec<_> = away.map(|(_, turn)| self.pods[turn.place]).collect();
        Ok(self.what_if(handle, &away)?.is_success())
    }

    fn what_if(&self, handle: &Handle, away: &[Pod]) -> Result<Status> {
        let status = handle.what_if(self.node, away, &[]);
        ensure!(status.code() != Code::Error, "{status}");
        Ok(status)
    }
}
