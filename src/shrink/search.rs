//! Finding a script from which no more can be cut.

use std::collections::VecDeque;

use super::{
    cuts::{Cut, Grain},
    script::Script,
};

/// Tries scripts, and remembers the last that it was told to keep.
pub trait Judge {
    /// Why the search must end.
    type Stop;

    /// How many scripts can be tried side by side.
    fn width(&self) -> usize;

    /// Whether each script fails as the original does.
    fn shows(&mut self, scripts: &[Script]) -> Result<Vec<bool>, Self::Stop>;

    /// Tells of a script that has shown the failure, and is smaller than all before it.
    fn keep(&mut self, script: &Script);
}

/// Cuts the script by every grain in turn, until a whole round changes nothing. `failing` is the
/// origin of the step that must stay.
pub fn minimise<J: Judge>(
    mut best: Script,
    failing: Option<usize>,
    judge: &mut J,
) -> Result<(), J::Stop> {
    // The steps after the failing one are seldom needed, and each control run would wait for them.
    let mut head = best.clone();
    head.lines.retain(|line| failing.is_none_or(|last| line.origin <= last));
    if head != best && judge.shows(std::slice::from_ref(&head))?[0] {
        judge.keep(&head);
        best = head;
    }
    loop {
        let before = best.clone();
        for grain in Grain::all() {
            best = cut(&best, grain.cuts(&best, failing), judge)?;
        }
        for number in best.numbers() {
            while let Some(smaller) = first_to_show(best.with_less(number), judge)? {
                judge.keep(&smaller);
                best = smaller;
            }
        }
        if best == before {
            return Ok(());
        }
    }
}

/// Cuts out as many of the parts as can go. A set that cannot go whole is tried in halves, so a few
/// needed parts among many cost only a few trials each.
fn cut<J: Judge>(script: &Script, parts: Vec<Cut>, judge: &mut J) -> Result<Script, J::Stop> {
    let (mut gone, mut sets) = (Vec::new(), VecDeque::from([parts]));
    sets.retain(|set| !set.is_empty());
    while !sets.is_empty() {
        let batch = Vec::from_iter(sets.drain(..judge.width().min(sets.len())));
        let trials =
            Vec::from_iter(batch.iter().map(|set| script.without(&[&gone[..], set].concat())));
        let mut has_shrunk = false;
        for ((mut set, trial), shows) in batch.into_iter().zip(&trials).zip(judge.shows(&trials)?) {
            if shows && !std::mem::replace(&mut has_shrunk, true) {
                judge.keep(trial);
                gone.append(&mut set);
            } else if shows {
                // It can go alone, but perhaps not together with the set that has just gone.
                sets.push_front(set);
            } else if set.len() > 1 {
                let second = set.split_off(set.len() / 2);
                sets.extend([second, set]);
            }
        }
    }
    Ok(script.without(&gone))
}

fn first_to_show<J: Judge>(scripts: Vec<Script>, judge: &mut J) -> Result<Option<Script>, J::Stop> {
    for batch in scripts.chunks(judge.width()) {
        if let Some(place) = judge.shows(batch)?.iter().position(|shows| *shows) {
            return Ok(Some(batch[place].clone()));
        }
    }
    Ok(None)
}
