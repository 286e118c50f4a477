//! The instance types that the simulated cloud sells.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::NodeSelectorRequirement;

use crate::{
    k8s::{
        crds::karpenter::CAPACITY_TYPE_LABEL,
        names::label,
        object::{Labels, labels},
        quantity::{Amount, Resources},
    },
    providers::GroupSpec,
    sim::{Hardware, Platform},
    wire::kwok,
};

pub const ON_DEMAND: &str = "on-demand";
/// The prices, in thousandths, of one CPU, one GiB and one GPU of a type that has no stated price.
const UNIT_PRICES: [i64; 3] = [30, 4, 1000];

/// One type in one zone.
#[derive(Clone, Debug, PartialEq)]
pub struct Offering {
    name: String,
    zone: String,
    /// The hardware, whose zone and type are left out so that it is the same in every zone.
    hardware: Hardware,
    architecture: String,
    operating_system: String,
    /// The price of one node for an hour.
    pub price: Amount,
}

/// A type was described twice, in ways that contradict each other.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error(
    "the instance type \"{0}\" already has another size, or another price in this zone; give this one another name"
)]
pub struct Contradiction(String);

impl Offering {
    /// An offering of `hardware`, which is priced by its size unless there is a `price`. Those
    /// `node_labels` that tell a node's zone or platform count as in a group's table.
    pub fn new(
        name: &str,
        hardware: &Hardware,
        node_labels: &Labels,
        price: Option<Amount>,
    ) -> Self {
        let mut known = hardware.node_labels();
        known.extend(node_labels.clone());
        let [zone, architecture, operating_system] =
            [label::ZONE, label::ARCH, label::OS].map(|key| known.remove(key));
        let sizes = [
            hardware.cpu.as_f64(),
            hardware.memory.as_f64() / f64::from(1 << 30),
            hardware.gpus.as_f64(),
        ];
        let by_size: f64 =
            sizes.iter().zip(UNIT_PRICES).map(|(size, price)| size * price as f64).sum();
        Self {
            name: name.to_owned(),
            zone: zone.unwrap_or_else(|| hardware.aws_zone().to_owned()),
            hardware: with_overhead(Hardware {
                platform: Platform::Generic,
                zone: None,
                instance_type: None,
                ..hardware.clone()
            }),
            architecture: architecture.unwrap_or_default(),
            operating_system: operating_system.unwrap_or_default(),
            price: price.unwrap_or(Amount::from_millis(by_size.ceil() as i64)),
        }
    }

    /// The offering behind a row of a table of groups. Its type is named after the group, unless
    /// the row names one.
    pub fn of_group(spec: &GroupSpec) -> Self {
        let named = spec.labels.get(label::INSTANCE_TYPE).or(spec.hardware.instance_type.as_ref());
        Self::new(named.unwrap_or(&spec.name), &spec.hardware, &spec.labels, None)
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn zone(&self) -> &str {
        &self.zone
    }

    pub fn hardware(&self) -> Hardware {
        Hardware {
            zone: Some(self.zone.clone()),
            instance_type: Some(self.name.clone()),
            ..self.hardware.clone()
        }
    }

    /// The labels that a node of this offering has, whatever its pool.
    pub fn labels(&self) -> Labels {
        labels([
            (label::INSTANCE_TYPE, self.name.as_str()),
            (label::ZONE, &self.zone),
            (label::ARCH, &self.architecture),
            (label::OS, &self.operating_system),
            (CAPACITY_TYPE_LABEL, ON_DEMAND),
        ])
    }

    /// The capacity from which the kwok provider works out what pods really can have. It takes off
    /// its overhead, and takes huge pages off the memory.
    fn resources(&self) -> Resources {
        let mut resources = self.hardware.allocatable();
        let pages = resources.iter().filter(|(name, _)| name.starts_with("hugepages-"));
        let memory = resources.get("memory") + pages.map(|(_, amount)| amount).sum();
        resources.set("memory", memory);
        resources.add(&kwok::overhead());
        resources
    }

    fn to_wire(&self) -> kwok::Offering {
        let requirements = [(label::ZONE, self.zone.as_str()), (CAPACITY_TYPE_LABEL, ON_DEMAND)];
        kwok::Offering {
            price: self.price.as_f64(),
            requirements: requirements
                .map(|(key, value)| one_of(key, vec![value.to_owned()]))
                .into(),
        }
    }
}

/// Adds the kwok provider's overhead to the capacity and reserves it, so that pods get what a table
/// says, and a pool's limits count a node as they count its type.
fn with_overhead(mut hardware: Hardware) -> Hardware {
    let overhead = kwok::overhead();
    hardware.cpu = hardware.cpu + overhead.get("cpu");
    hardware.memory = hardware.memory + overhead.get("memory");
    hardware.reserved.add(&overhead);
    hardware
}

pub fn one_of(key: &str, values: Vec<String>) -> NodeSelectorRequirement {
    NodeSelectorRequirement { key: key.to_owned(), operator: "In".to_owned(), values: Some(values) }
}

/// The offerings of each type, keyed by the type's name.
#[derive(Clone, Default)]
pub struct Catalog(BTreeMap<String, Vec<Offering>>);

impl Catalog {
    pub fn add(&mut self, new: Offering) -> Result<(), Contradiction> {
        let known = self.0.entry(new.name.clone()).or_default();
        let agrees = |old: &Offering| match old.zone == new.zone {
            true => *old == new,
            false => Offering { zone: new.zone.clone(), price: new.price, ..old.clone() } == new,
        };
        if !known.iter().all(agrees) {
            return Err(Contradiction(new.name));
        }
        if !known.contains(&new) {
            known.push(new);
        }
        Ok(())
    }

    /// The type's offering in this zone, or its first one if no zone is asked for.
    pub fn find(&self, name: &str, zone: Option<&str>) -> Option<&Offering> {
        self.0.get(name)?.iter().find(|it| zone.is_none_or(|zone| it.zone == zone))
    }

    /// The offering that a claim or a node with these labels was bought as.
    pub fn bought_as(&self, labels: &Labels) -> Option<&Offering> {
        self.find(labels.get(label::INSTANCE_TYPE)?, labels.get(label::ZONE).map(String::as_str))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn to_wire(&self) -> Vec<kwok::InstanceType> {
        let describe = |offerings: &Vec<Offering>| {
            let first = offerings.first()?;
            Some(kwok::InstanceType {
                name: first.name.clone(),
                architecture: first.architecture.clone(),
                operating_systems: vec![first.operating_system.clone()],
                resources: first.resources().to_api(),
                offerings: offerings.iter().map(Offering::to_wire).collect(),
            })
        };
        self.0.values().filter_map(describe).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn offering(cpu: i64, zone: &str, price: i64) -> Offering {
        let hardware =
            Hardware { cpu: Amount::whole(cpu), zone: Some(zone.into()), ..Hardware::default() };
        Offering::new("m", &hardware, &Labels::new(), Some(Amount::whole(price)))
    }

    #[test]
    fn a_type_has_one_size_and_one_price_in_each_zone() {
        let mut catalog = Catalog::default();
        for fine in [offering(4, "a", 1), offering(4, "a", 1), offering(4, "b", 2)] {
            catalog.add(fine).unwrap();
        }
        for other in [offering(8, "c", 1), offering(4, "b", 3)] {
            assert_eq!(catalog.add(other), Err(Contradiction("m".into())));
        }
        assert_eq!(catalog.to_wire()[0].offerings.len(), 2);
        assert_eq!(catalog.find("m", Some("b")).unwrap().price, Amount::whole(2));
        assert_eq!(catalog.find("m", Some("c")), None);
    }

    #[test]
    fn the_kwok_provider_works_out_what_a_node_really_offers() {
        let (gib, cpu) = (Amount::whole(1 << 30), Amount::whole(1));
        let hardware = Hardware {
            other_resources: [("hugepages-2Mi", gib)].into_iter().collect(),
            reserved: [("cpu", cpu)].into_iter().collect(),
            ..Hardware::default()
        };
        let offering = Offering::new("m", &hardware, &Labels::new(), None);
        let mut worked_out = offering.resources();
        worked_out.subtract(&kwok::overhead());
        worked_out.subtract(&[("memory", gib)].into_iter().collect());
        assert_eq!(worked_out, hardware.allocatable());
        assert_eq!(offering.hardware().allocatable(), hardware.allocatable());
        assert_eq!(offering.price, Amount::from_millis(184));
    }
}
