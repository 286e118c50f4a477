//! Drawing sketches. It knows the catalogue of traits, and nothing of any subject's insides.

use std::collections::HashMap;

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

use super::{
    oracle::Oracle,
    sketch::{ARRIVAL, GROUP_NAMES, Group, Pick, Sketch, WAIT, WORKLOAD_NAMES, Workload},
    traits::{Place, Trait, mark},
};

/// How many sketches are drawn for each that is run. The one with the newest pairs of traits wins.
const CANDIDATES: usize = 3;

/// Draws one search's sketches.
pub struct Generator {
    seed: u64,
    traits: Vec<&'static Trait>,
    /// Whether the subject can grow an empty group.
    has_empty_groups: bool,
    /// How often each pair of traits has been in a sketch.
    pairs: HashMap<(&'static str, &'static str), u32>,
}

/// One sketch in the making.
struct Draft<'a> {
    generator: &'a Generator,
    rng: &'a mut StdRng,
    sketch: Sketch,
}

impl Generator {
    pub fn new(seed: u64, traits: Vec<&'static Trait>, has_empty_groups: bool) -> Self {
        Self { seed, traits, has_empty_groups, pairs: HashMap::new() }
    }

    /// The random numbers of one scenario of the search, for one purpose.
    pub fn rng(&self, number: usize, purpose: usize) -> StdRng {
        let mut seed = [0; 32];
        for (bytes, word) in seed.chunks_mut(8).zip([self.seed, number as u64, purpose as u64]) {
            bytes.copy_from_slice(&word.to_le_bytes());
        }
        StdRng::from_seed(seed)
    }

    /// Draws the sketch with this number. It depends on the seed and on the earlier calls alone.
    pub fn fresh(&mut self, number: usize) -> Sketch {
        let rng = &mut self.rng(number, 0);
        let drawn = (0..CANDIDATES)
            .map(|_| Draft { generator: self, rng, sketch: Sketch::default() }.draw());
        let novelty = |sketch: &Sketch| {
            let counts: Vec<_> =
                pairs(sketch).map(|it| self.pairs.get(&it).copied().unwrap_or(0)).collect();
            counts.iter().map(|it| 1.0 / f64::from(1 + it)).sum::<f64>()
                / counts.len().max(1) as f64
        };
        let best = drawn.max_by(|a, b| novelty(a).total_cmp(&novelty(b))).unwrap_or_default();
        pairs(&best).for_each(|pair| *self.pairs.entry(pair).or_default() += 1);
        best
    }

    /// Varies a sketch that has shown new behaviour: other choices, and a further trait.
    pub fn variation(&self, number: usize, parent: &Sketch) -> Sketch {
        let rng = &mut self.rng(number, 0);
        let mut draft = Draft {
            generator: self,
            rng,
            sketch: Sketch { oracles: Vec::new(), ..parent.clone() },
        };
        for pick in &mut draft.sketch.picks {
            if draft.rng.random_bool(0.3) {
                pick.choices = choices(pick.of, draft.rng);
            }
        }
        draft.add_notable(1);
        draft.finish()
    }
}

fn pairs(sketch: &Sketch) -> impl Iterator<Item = (&'static str, &'static str)> {
    let ids = Vec::from_iter(sketch.notable());
    (0..ids.len())
        .flat_map(move |first| Vec::from_iter(ids[first..].iter().map(|it| (ids[first], *it))))
}

fn choices(
    of: &'static Trait,
    rng: &mut StdRng,
) -> std::collections::BTreeMap<&'static str, usize> {
    of.choices().into_iter().map(|(choice, count)| (choice, rng.random_range(0..count))).collect()
}

impl Draft<'_> {
    /// The numbers are small, since a run's time goes to the writes of its pods and nodes.
    fn draw(mut self) -> Sketch {
        (0..self.one_of(&[1, 1, 2, 2, 2, 2, 3])).for_each(|_| self.add_group());
        for name in &WORKLOAD_NAMES[..self.one_of(&[1, 1, 1, 1, 2, 2, 3])] {
            let replicas = self.one_of(&[1, 1, 2, 2, 3, 3, 4, 5]);
            self.sketch.workloads.push(Workload { name, replicas });
        }
        let mut quick = self.generator.traits.iter().filter(|it| it.is(mark::QUICK));
        if let Some(quick) = quick.next().filter(|_| self.rng.random_bool(0.9)) {
            self.add(quick, None, None);
        }
        self.draw_course();
        let count = self.one_of(&[1, 2, 3, 3, 4, 4]);
        self.add_notable(count);
        let is_pressed = self.rng.random_bool(0.25);
        if is_pressed {
            self.press();
        }
        for Workload { name, .. } in self.sketch.workloads.clone().split_off(is_pressed.into()) {
            if self.rng.random_bool(0.4) {
                self.append("small", Some(name));
            }
        }
        self.finish()
    }

    /// Makes the first workload need every node that the groups can give. A trait of a group, or a
    /// limit, shows nothing as long as the load does not reach it.
    fn press(&mut self) {
        for group in &mut self.sketch.groups {
            group.max = group.size + 2;
        }
        self.sketch.workloads[0].replicas = self.sketch.groups.iter().map(|it| it.max).sum();
    }

    fn add_group(&mut self) {
        let least = u32::from(!self.generator.has_empty_groups);
        let size = self.one_of(&[0, 0, 0, 1, 1, 1, 1, 2, 2, 3]).max(least);
        let min = self.one_of(&[0, 1, 1]).clamp(least, size);
        let max = (size + self.one_of(&[0, 1, 2, 4, 4, 5])).max(1);
        self.sketch.groups.push(Group {
            name: GROUP_NAMES[self.sketch.groups.len()],
            size,
            min,
            max,
        });
    }

    /// The load: workloads that arrive and are scaled, with time in between.
    fn draw_course(&mut self) {
        let names: Vec<_> = self.sketch.workloads.iter().map(|it| it.name).collect();
        let late: Vec<_> =
            names.iter().filter(|_| self.rng.random_bool(0.6)).map(|it| (ARRIVAL, *it)).collect();
        let scalings: Vec<_> =
            (0..self.one_of(&[0, 1, 1, 2, 3])).map(|_| ("scaling", self.one_of(&names))).collect();
        for (id, name) in late.into_iter().chain(scalings) {
            if self.rng.random_bool(if id == ARRIVAL { 0.5 } else { 0.9 }) {
                self.append(WAIT, None);
            }
            self.append(id, Some(name));
        }
        if self.rng.random_bool(0.7) {
            self.append(WAIT, None);
        }
    }

    fn finish(mut self) -> Sketch {
        // A failure that is cured at once would meet nothing.
        let mut last = self.sketch.picks_of(Place::Event).last().into_iter();
        if self.sketch.picks.iter().any(|it| it.of.cure.is_some()) && last.any(|it| !it.of.is(WAIT))
        {
            self.append(WAIT, None);
        }
        self.sketch.oracles =
            Oracle::ALL.into_iter().filter(|it| it.applies_to(&self.sketch)).collect();
        self.sketch
    }

    fn one_of<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.rng.random_range(0..options.len())]
    }

    fn find(&self, id: &str) -> Option<&'static Trait> {
        self.generator.traits.iter().copied().find(|it| it.id == id)
    }

    fn append(&mut self, id: &str, workload: Option<&'static str>) {
        let Some(of) = self.find(id) else { return };
        self.sketch.picks.push(Pick { of, group: None, workload, choices: choices(of, self.rng) });
        if !self.sketch.is_sound() {
            self.sketch.picks.pop();
        }
    }

    /// Draws `count` traits, and most of those that they invite.
    fn add_notable(&mut self, count: usize) {
        let weight = |it: &&Trait| it.words.as_ref().map_or(0.0, |_| it.weight.unwrap_or(1.0));
        for _ in 0..count {
            let Ok(&of) = self.generator.traits.choose_weighted(self.rng, weight) else { return };
            if self.sketch.groups.len() == 1 && (of.is(mark::BROKEN) || of.is(mark::BALANCING)) {
                self.add_group();
            }
            let (group, workload) = self.owners();
            if !self.add(of, group, workload) {
                continue;
            }
            for guest in Vec::from_iter(of.invites.iter().filter_map(|id| self.find(id))) {
                if self.rng.random_bool(0.7) {
                    self.add(guest, group, workload);
                }
            }
        }
    }

    fn owners(&mut self) -> (Option<&'static str>, Option<&'static str>) {
        let (groups, workloads) = (&self.sketch.groups, &self.sketch.workloads);
        (groups.choose(self.rng).map(|it| it.name), workloads.choose(self.rng).map(|it| it.name))
    }

    /// Adds the trait to its group, or to all if it is widespread. Returns whether any could take it.
    fn add(
        &mut self,
        of: &'static Trait,
        group: Option<&'static str>,
        workload: Option<&'static str>,
    ) -> bool {
        let all: Vec<_> = self.sketch.groups.iter().map(|it| Some(it.name)).collect();
        let groups = if of.is(mark::WIDESPREAD) { all } else { vec![group] };
        groups.into_iter().filter(|group| self.add_to(of, *group, workload)).count() > 0
    }

    /// Adds the trait, and fits its group to it. Returns whether the sketch could take it.
    fn add_to(
        &mut self,
        of: &'static Trait,
        group: Option<&'static str>,
        workload: Option<&'static str>,
    ) -> bool {
        let mut sketch = self.sketch.clone();
        let (group, workload) =
            (group.filter(|_| of.is_about_group()), workload.filter(|_| of.is_about_workload()));
        let pick = Pick { of, group, workload, choices: choices(of, self.rng) };
        // An autoscaler has to foresee the nodes of an empty group, and only copies those of another.
        let starts_empty = of.is(mark::STARTS_EMPTY)
            || (of.of == Place::Group
                && !of.is(mark::ALIKE)
                && !of.is(mark::BROKEN)
                && self.rng.random_bool(0.5));
        let may_be_empty = self.generator.has_empty_groups
            && !sketch.picks.iter().any(|it| it.group == group && it.of.is(mark::NEEDS_NODE));
        for (place, own) in sketch.groups.iter_mut().enumerate() {
            let is_about = group == Some(own.name);
            if (is_about && of.is(mark::NEEDS_NODE)) || (of.is(mark::BALANCING) && place < 2) {
                (own.min, own.size) = (own.min.max(1), own.size.max(1));
            } else if is_about && starts_empty && may_be_empty {
                (own.min, own.size) = (0, 0);
            }
        }
        // A failure that comes first meets all of the load, and a later one meets a part of it.
        let is_first = of.of != Place::Event || of.is(mark::EARLY) || self.rng.random_bool(0.3);
        sketch
            .picks
            .insert(if is_first { 0 } else { self.rng.random_range(0..=sketch.picks.len()) }, pick);
        let is_sound = sketch.is_sound();
        if is_sound {
            self.sketch = sketch;
        }
        is_sound
    }
}
