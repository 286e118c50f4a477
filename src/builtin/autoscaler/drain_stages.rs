//! The value of `--drain-priority-config`, which divides a drain into stages by pod priority.

use std::str::FromStr;

/// The stages of a drain, from the lowest priority to the highest. There is at least one.
#[derive(Clone, Debug)]
pub struct DrainStages(Vec<Stage>);

#[derive(Clone, Copy, Debug)]
struct Stage {
    lowest_priority: i32,
    grace_limit: u32,
}

impl FromStr for DrainStages {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let stage = |pair: &str| {
            let (priority, seconds) = pair.split_once(':')?;
            Some(Stage {
                lowest_priority: priority.parse().ok()?,
                grace_limit: seconds.parse().ok()?,
            })
        };
        let stages: Option<Vec<_>> = text.split(',').map(stage).collect();
        let mut stages = stages.ok_or("write PRIORITY:SECONDS,…, in whole numbers")?;
        stages.sort_by_key(|stage| stage.lowest_priority);
        Ok(Self(stages))
    }
}

impl DrainStages {
    pub fn last(&self) -> usize {
        self.0.len() - 1
    }

    /// The stage in which a pod of this priority is evicted. A pod below every stage is in the first.
    pub fn index_of(&self, priority: i32) -> usize {
        self.0.iter().rposition(|stage| stage.lowest_priority <= priority).unwrap_or(0)
    }

    /// The longest grace period in seconds for a pod of this priority. 0 is no limit.
    pub fn grace_limit(&self, priority: i32) -> u32 {
        self.0[self.index_of(priority)].grace_limit
    }
}
