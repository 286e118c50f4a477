//! The oracle steps that end a generated scenario, and the time that each gives the subject.

use super::{sketch::Sketch, traits::mark};

/// The minutes in which a pod must get its node when nothing holds that up.
pub const GROWTH: u32 = 10;
/// The further minutes in which all unneeded nodes must go, with short timers and with the defaults.
const SHRINKAGE: (u32, u32) = (20, 60);
/// The minutes for which sizes must hold. That is longer than a node would take to come and go.
const REST: (u32, u32) = (8, 25);

/// What the oracles grant the subject in one scenario. The times are in minutes.
#[derive(Default)]
pub struct Terms {
    /// The time in which a pod must get its node.
    pub growth: u32,
    /// The time in which all else must be done.
    pub settling: u32,
    /// The time for which the sizes must then hold.
    pub rest: u32,
    /// The groups that owe no pod a node.
    pub excused: Vec<String>,
    /// The two groups that must grow evenly.
    pub twins: [&'static str; 2],
}

impl Sketch {
    pub fn terms(&self) -> Terms {
        let pace = |(quick, usual)| if self.has(mark::QUICK) { quick } else { usual };
        let growth = GROWTH + self.patience();
        // A broken group is tried again and again, and each attempt puts off the removals.
        let retries = if self.has(mark::BROKEN) { SHRINKAGE.1 } else { 0 };
        Terms {
            growth,
            settling: growth + pace(SHRINKAGE) + retries,
            rest: pace(REST),
            excused: self.broken_groups().map(str::to_owned).collect(),
            twins: self.twins().unwrap_or_default(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Oracle {
    Served,
    Settled,
    Joined,
    Emptied,
    Untainted,
    Frugal,
    Rehoused,
    Protected,
    Limited,
    Even,
}

impl Oracle {
    /// In the order of their steps: first those that let time pass.
    pub const ALL: [Self; 10] = [
        Self::Served,
        Self::Settled,
        Self::Joined,
        Self::Emptied,
        Self::Untainted,
        Self::Frugal,
        Self::Rehoused,
        Self::Protected,
        Self::Limited,
        Self::Even,
    ];

    pub fn applies_to(self, sketch: &Sketch) -> bool {
        match self {
            Self::Settled | Self::Joined => !sketch.has(mark::BROKEN),
            Self::Frugal => !sketch.has(mark::REPLACEMENT),
            Self::Even => sketch.twins().is_some(),
            _ => true,
        }
    }

    /// The step, without its keyword.
    pub fn step(self, Terms { growth, settling, rest, excused, twins }: &Terms) -> String {
        let within = format!("within {settling} minutes");
        match self {
            Self::Served => {
                let names = Vec::from_iter(excused.iter().map(|it| format!("\"{it}\"")));
                let others = if names.is_empty() { "" } else { " other than " };
                let names = names.join(" or ");
                format!(
                    "every pod that fits a group{others}{names} gets a node within {growth} minutes"
                )
            }
            Self::Settled => format!("the sizes settle {within}, and hold for {rest} minutes"),
            Self::Joined => format!("every machine has a node {within}"),
            Self::Emptied => format!("every empty node goes {within}"),
            Self::Untainted => format!("no node is left tainted {within}"),
            Self::Frugal => "no node has been bought in vain".to_owned(),
            Self::Rehoused => "no pod has been evicted with nowhere to go".to_owned(),
            Self::Protected => "no protected pod has been disturbed".to_owned(),
            Self::Limited => "no limit has been exceeded".to_owned(),
            Self::Even => {
                let [a, b] = twins;
                format!("node groups \"{a}\" and \"{b}\" have grown evenly")
            }
        }
    }

    /// What a breach of it is called in a file's name, and what it demands in a title.
    pub fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Served => ("pod-waits", "A pod that fits a group gets a node"),
            Self::Settled => ("no-rest", "The sizes settle"),
            Self::Joined => ("machine-stays", "A machine with no node is given up"),
            Self::Emptied => ("empty-node-stays", "An empty node goes"),
            Self::Untainted => ("taint-stays", "No node is left tainted"),
            Self::Frugal => ("wasted-node", "No node is bought in vain"),
            Self::Rehoused => ("nowhere-to-go", "An evicted pod has somewhere to go"),
            Self::Protected => ("pod-disturbed", "A protected pod is left alone"),
            Self::Limited => ("limit-exceeded", "No limit is exceeded"),
            Self::Even => ("uneven-growth", "Similar groups grow evenly"),
        }
    }
}
