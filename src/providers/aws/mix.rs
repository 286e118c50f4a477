//! How a group spreads its instances over zones, instance types and the two ways to buy them.

use super::instance::Instance;
use crate::{
    k8s::quantity::Amount,
    sim::{Hardware, ec2_types::InstanceType},
};

/// The choices that a group has for each launch.
#[derive(Clone, Debug, Default)]
pub struct Mix {
    /// The zones, if the table lists them.
    pub zones: Vec<String>,
    /// The instance types, by falling priority, if the table lists them.
    pub types: Vec<&'static InstanceType>,
    /// The share of spot instances, in percent.
    pub spot_percent: u32,
}

impl Mix {
    /// The hardware of the next instance. It goes to the zone, and is of the type, that the fewest
    /// `live` instances have. `row` is the hardware of the group's row.
    pub fn next_hardware(&self, row: &Hardware, live: &[&Instance]) -> Hardware {
        let count =
            |has: &dyn Fn(&Hardware) -> bool| live.iter().filter(|it| has(&it.hardware)).count();
        let mut hardware = row.clone();
        if let Some(zone) = self.zones.iter().min_by_key(|zone| count(&|it| it.aws_zone() == *zone))
        {
            hardware.zone = Some(zone.clone());
        }
        let rarest =
            self.types.iter().min_by_key(|kind| count(&|it| it.aws_instance_type() == kind.name));
        match rarest {
            Some(kind) => sized_as(kind, hardware),
            None => hardware,
        }
    }

    /// Whether the next instance is a spot instance.
    pub fn launches_spot(&self, live: &[&Instance]) -> bool {
        on_demand(live) >= self.on_demand_among(live.len() + 1)
    }

    /// Whether a spot instance is the one to go when the group shrinks by one.
    pub fn sheds_spot(&self, live: &[&Instance]) -> bool {
        on_demand(live) <= self.on_demand_among(live.len().saturating_sub(1))
    }

    /// How many of `total` instances are on demand. AWS rounds in their favour.
    fn on_demand_among(&self, total: usize) -> usize {
        (total * (100 - self.spot_percent as usize)).div_ceil(100)
    }
}

/// The hardware with the name and the size of an instance type.
pub fn sized_as(kind: &InstanceType, hardware: Hardware) -> Hardware {
    Hardware {
        instance_type: Some(kind.name.clone()),
        cpu: Amount::whole(kind.cpus.into()),
        memory: Amount::whole(i64::from(kind.memory_mib) << 20),
        gpus: Amount::whole(kind.gpus.into()),
        ..hardware
    }
}

fn on_demand(instances: &[&Instance]) -> usize {
    instances.iter().filter(|instance| !instance.is_spot).count()
}
