//! Finding the smallest sketch that still shows what a larger one has shown.

use std::cmp::Reverse;

use super::{
    oracle::Oracle,
    sketch::{Group, Sketch, WAIT},
    traits::Place,
};

/// The minutes to which a lull may be cut.
const LULLS: [u32; 4] = [0, 2, 10, 30];
/// How many smaller sketches are tried at most, so that one finding cannot take the whole search.
const MOST_TRIALS: usize = 150;

/// How a shrunk sketch is to end.
#[derive(Clone, Copy)]
pub struct Goal {
    /// The oracle to keep.
    pub oracle: Oracle,
    /// The minutes that stand in for the time which the other oracles let pass.
    pub lull: u32,
}

/// Returns each smaller sketch that has shown it in turn, beginning with `start`.
///
/// `shows` tries up to `width` sketches side by side, and returns the place of the first that
/// shows it.
pub fn shrink(
    start: Sketch,
    goal: Goal,
    width: usize,
    mut shows: impl FnMut(&[Sketch]) -> Option<usize>,
) -> Vec<Sketch> {
    let (mut chain, mut tried) = (vec![start.clone()], Vec::new());
    let (mut best, mut place) = (start, 0);
    while tried.len() < MOST_TRIALS {
        // A simplification that has failed once seldom works later, so the turn goes on from there.
        let mut all: Vec<_> = simpler(&best, goal).into_iter().enumerate().collect();
        all.retain(|(_, it)| it.is_sound() && !tried.contains(it));
        all.sort_by_key(|(own, _)| *own < place);
        let (places, batch): (Vec<_>, Vec<_>) = all.into_iter().take(width).unzip();
        let Some(last) = places.last() else { break };
        let found = shows(&batch);
        tried.extend_from_slice(&batch[..found.map_or(batch.len(), |it| it + 1)]);
        place = found.map_or(*last, |it| places[it]);
        if let Some(found) = found {
            best = batch[found].clone();
            chain.push(best.clone());
        }
    }
    chain
}

/// Every sketch that is one simplification away, with the boldest first.
fn simpler(sketch: &Sketch, Goal { oracle, lull }: Goal) -> Vec<Sketch> {
    let mut all = Vec::new();
    let mut vary = |change: &dyn Fn(&mut Sketch)| {
        let mut varied = sketch.clone();
        change(&mut varied);
        if varied != *sketch && !all.contains(&varied) {
            all.push(varied);
        }
    };
    if sketch.oracles.len() > 1 {
        vary(&|it| (it.oracles, it.lull) = (vec![oracle], lull));
    }
    for place in [Place::Event, Place::Workload, Place::Group, Place::Cluster] {
        vary(&|it| it.picks.retain(|pick| pick.of.of != place));
    }
    vary(&|it| it.picks.retain(|pick| !pick.of.is(WAIT)));
    for name in sketch.workloads.iter().rev().map(|it| it.name) {
        vary(&|it| {
            it.workloads.retain(|own| own.name != name);
            it.picks.retain(|pick| pick.workload != Some(name));
        });
    }
    for name in sketch.groups.iter().rev().map(|it| it.name) {
        vary(&|it| {
            it.groups.retain(|own| own.name != name);
            it.picks.retain(|pick| pick.group != Some(name));
        });
    }
    // Every trial that fails waits out the patience of all its traits, so the dearest go first.
    let mut places = Vec::from_iter(0..sketch.picks.len());
    places.sort_by_key(|it| Reverse(sketch.picks[*it].of.patience));
    for place in places {
        vary(&|it| _ = it.picks.remove(place));
    }
    // Were this tried sooner, a pod that only makes an oracle wait could no longer be taken out.
    for shorter in LULLS.into_iter().filter(|it| *it < sketch.lull) {
        vary(&|it| it.lull = shorter);
    }
    for other in sketch.oracles.iter().filter(|it| **it != oracle) {
        vary(&|it| it.oracles.retain(|own| own != other));
    }
    for (place, workload) in sketch.workloads.iter().enumerate() {
        for replicas in
            [1, workload.replicas / 2, workload.replicas - 1].into_iter().filter(|it| *it > 0)
        {
            vary(&|it| it.workloads[place].replicas = replicas);
        }
    }
    for (place, &Group { size, min, .. }) in sketch.groups.iter().enumerate() {
        vary(&|it| it.groups[place].size = size.saturating_sub(1).max(min).max(size.min(1)));
    }
    for (place, pick) in sketch.picks.iter().enumerate() {
        for choice in pick.choices.keys() {
            vary(&|it| _ = it.picks[place].choices.insert(choice, 0));
        }
    }
    all
}
