//! A Machine's hardware, as its provider spec and its MachineSet's annotations tell it.
//!
//! Each part of the size comes from the first of these sources that tells it:
//!
//! 1. `capacity` in the provider spec, which only Plimsoll knows;
//! 2. the platform's own fields, such as vSphere's `numCPUs`;
//! 3. the row of the group table that made the MachineSet, while the instance type is the row's;
//! 4. the instance type;
//! 5. the annotations that tell an autoscaler the size. They come last because they may be wrong,
//!    and a real machine does not heed them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Hardware, Platform, instance_types::InstanceSize};
use crate::k8s::{
    names::{DISK_RESOURCE, GPU_RESOURCE, annotation, label},
    node::parse_labels,
    object::{Labels, labels},
    quantity::{Amount, Resources},
};

/// The field of a provider spec that holds the size from a group table.
const TABLE_ROW: &str = "tableRow";
/// The field that names the instance type on AWS, Azure, GCP, IBM Cloud and OpenStack.
const INSTANCE_TYPE: [&str; 5] = ["instanceType", "vmSize", "machineType", "profile", "flavor"];
const MIB: usize = 1 << 20;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum HardwareError {
    /// A field of the provider spec is invalid. A real actuator would fail the Machine too.
    #[error("{field}: {why}")]
    Malformed { field: String, why: String },
    /// No source gives the size. A real actuator would know it, so the scenario must state it.
    #[error(
        "the size of its nodes is unknown, because {0}; give it the annotations {cpu} and \
         {memory}, such as \"8\" and \"32Gi\"",
        cpu = annotation::CAPACITY_CPU,
        memory = annotation::CAPACITY_MEMORY
    )]
    UnknownSize(String),
}

/// What one source tells of a machine.
#[derive(Clone, Copy, Default)]
struct Size {
    cpu: Option<Amount>,
    memory: Option<Amount>,
    gpus: Option<Amount>,
}

impl Size {
    /// Fills the parts that `self` lacks from `other`.
    fn or(self, other: Self) -> Self {
        Self {
            cpu: self.cpu.or(other.cpu),
            memory: self.memory.or(other.memory),
            gpus: self.gpus.or(other.gpus),
        }
    }

    fn in_field(spec: &Value, field: &str) -> Result<Self, HardwareError> {
        let read = |name| amount(&spec[field][name], &format!("{field}.{name}"));
        Ok(Self { cpu: read("cpu")?, memory: read("memory")?, gpus: read("gpus")? })
    }

    /// Reads the fields of vSphere and Nutanix, and the GPUs that GCP attaches.
    fn in_platform_fields(spec: &Value) -> Result<Self, HardwareError> {
        // Go clients write 0 for a number that is not set.
        let read = |name| Ok(amount(&spec[name], name)?.filter(|amount| *amount > Amount::ZERO));
        let count = |name| spec[name].as_u64().and_then(|count| u16::try_from(count).ok());
        let of_sockets = read("vcpusPerSocket")?.zip(count("vcpuSockets"));
        let gpus = spec["gpus"].as_array().filter(|gpus| !gpus.is_empty());
        let gpus =
            gpus.map(|gpus| gpus.iter().map(|gpu| whole(gpu["count"].as_u64().unwrap_or(1))));
        Ok(Self {
            cpu: read("numCPUs")?.or(of_sockets.map(|(each, sockets)| each.times(sockets.into()))),
            memory: read("memoryMiB")?.map(|mib| mib.times(MIB)).or(read("memorySize")?),
            gpus: gpus.map(Iterator::sum),
        })
    }

    fn of_instance_type(size: InstanceSize) -> Self {
        Self {
            cpu: Some(whole(size.cpus)),
            memory: Some(whole(size.memory_mib).times(MIB)),
            gpus: Some(whole(size.gpus)),
        }
    }

    fn in_annotations(annotations: &Labels) -> Self {
        let read = |key| annotated(annotations, key);
        let legacy_memory = read(annotation::LEGACY_MEMORY_MIB).map(|mib| mib.times(MIB));
        Self {
            cpu: read(annotation::CAPACITY_CPU).or(read(annotation::LEGACY_CPU)),
            memory: read(annotation::CAPACITY_MEMORY).or(legacy_memory),
            gpus: read(annotation::CAPACITY_GPUS).or(read(annotation::LEGACY_GPUS)),
        }
    }
}

/// What a table's row tells of a machine beside its size.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Fittings {
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    other_resources: BTreeMap<String, Value>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    reserved: BTreeMap<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    attachable_volumes: Option<u32>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    devices: BTreeMap<String, u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    architecture: Option<String>,
}

impl Fittings {
    fn of(hardware: &Hardware) -> Self {
        let written = |resources: &Resources| {
            resources.iter().map(|(name, it)| (name.to_owned(), json!(it.to_string()))).collect()
        };
        Self {
            other_resources: written(&hardware.other_resources),
            reserved: written(&hardware.reserved),
            attachable_volumes: hardware.attachable_volumes,
            devices: hardware.devices.clone(),
            architecture: hardware.architecture.clone(),
        }
    }

    fn in_row(row: &Value) -> Result<Self, HardwareError> {
        Option::deserialize(row).map(Option::unwrap_or_default).map_err(|error| {
            HardwareError::Malformed { field: TABLE_ROW.to_owned(), why: error.to_string() }
        })
    }
}

/// Reads the amounts in one field of a table's row.
fn resources(amounts: &BTreeMap<String, Value>, field: &str) -> Result<Resources, HardwareError> {
    let mut resources = Resources::default();
    for (name, value) in amounts {
        if let Some(amount) = amount(value, &format!("{TABLE_ROW}.{field}.{name}"))? {
            resources.set(name, amount);
        }
    }
    Ok(resources)
}

fn whole(number: u64) -> Amount {
    Amount::whole(u32::try_from(number).unwrap_or(u32::MAX).into())
}

fn amount(value: &Value, field: &str) -> Result<Option<Amount>, HardwareError> {
    let text = match value {
        Value::Null => return Ok(None),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    let malformed = |why| HardwareError::Malformed { field: field.to_owned(), why };
    text.parse::<Amount>().map(Some).map_err(|error| malformed(error.to_string()))
}

/// Reads a positive amount from an annotation. A malformed one is ignored, because it is the
/// autoscaler's job to complain of it.
fn annotated(annotations: &Labels, key: &str) -> Option<Amount> {
    annotations.get(key)?.parse().ok().filter(|amount| *amount > Amount::ZERO)
}

fn text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}

impl Platform {
    fn provider_spec_kind(self) -> &'static str {
        match self {
            Self::Generic => "SimulatedMachineProviderSpec",
            Self::Aws => "AWSMachineProviderConfig",
            Self::BareMetal => "BareMetalMachineProviderSpec",
        }
    }

    pub fn of_provider_spec(spec: &Value) -> Self {
        let is_named = |platform: &Self| spec["kind"] == platform.provider_spec_kind();
        // The bare-metal actuator does not ask for a kind.
        let is_for_hosts = spec["kind"].is_null() && !spec["hostSelector"].is_null();
        let unnamed = if is_for_hosts { Self::BareMetal } else { Self::Generic };
        [Self::Aws, Self::BareMetal].into_iter().find(is_named).unwrap_or(unnamed)
    }
}

impl Hardware {
    /// The provider spec of a MachineSet that a group table makes.
    pub fn to_provider_spec(&self) -> Value {
        let [cpu, memory, gpus] =
            [self.cpu, self.memory, self.gpus].map(|amount| amount.to_string());
        let mut row = json!(Fittings::of(self));
        (row["cpu"], row["memory"], row["gpus"]) = (json!(cpu), json!(memory), json!(gpus));
        let mut spec = json!({"kind": self.platform.provider_spec_kind(), TABLE_ROW: row});
        if let Some(region) = &self.region {
            spec["placement"]["region"] = json!(region);
        }
        if let Some(zone) = &self.zone {
            spec["placement"]["availabilityZone"] = json!(zone);
        }
        if let Some(instance_type) = &self.instance_type {
            spec["instanceType"] = json!(instance_type);
            spec[TABLE_ROW]["instanceType"] = json!(instance_type);
        }
        spec
    }

    /// Whether a provider spec comes from a group table.
    pub fn is_of_table(spec: &Value) -> bool {
        !spec[TABLE_ROW].is_null()
    }

    /// Works out a Machine's hardware from its provider spec. `annotations` are those of the
    /// Machine's set, or the Machine's own if it has no set.
    pub fn from_provider_spec(spec: &Value, annotations: &Labels) -> Result<Self, HardwareError> {
        let instance_type = INSTANCE_TYPE.iter().find_map(|field| text(&spec[field]));
        let row = &spec[TABLE_ROW];
        let follows_table = !row.is_null() && text(&row["instanceType"]) == instance_type;
        let of_type =
            instance_type.as_deref().filter(|_| !follows_table).and_then(InstanceSize::of);
        // A scenario patches the annotations of a table's group to mislead the autoscaler.
        let none = Labels::new();
        let annotations = if follows_table { &none } else { annotations };

        let size = Size::in_field(spec, "capacity")?
            .or(Size::in_platform_fields(spec)?)
            .or(if follows_table { Size::in_field(spec, TABLE_ROW)? } else { Size::default() })
            .or(of_type.map(Size::of_instance_type).unwrap_or_default())
            .or(Size::in_annotations(annotations));
        let platform = Platform::of_provider_spec(spec);
        let Some((cpu, memory)) = size.cpu.zip(size.memory) else {
            return Err(HardwareError::UnknownSize(match (instance_type, platform) {
                (Some(name), _) => format!("Plimsoll does not know the instance type {name}"),
                (_, Platform::BareMetal) => "simulated hosts have no size of their own".to_owned(),
                _ => "its provider spec has no instance type, and no CPUs and memory".to_owned(),
            }));
        };

        let advertised = annotations.get(annotation::CAPACITY_LABELS);
        let advertised = advertised.and_then(|text| parse_labels(text).ok()).unwrap_or_default();
        let advertised = |key: &str| advertised.get(key).cloned();
        let (region, zone) = placement(spec);
        let first_zone = region.as_ref().filter(|_| platform == Platform::Aws);
        let first_zone = first_zone.map(|region| format!("{region}a"));
        let architecture = of_type.map(|size| if size.is_arm { "arm64" } else { "amd64" });
        let fittings = Fittings::in_row(row)?;
        let of_row = resources(&fittings.other_resources, "otherResources")?;
        // The annotations of a table's group give its allocatable amounts, and not its capacity.
        let other_resources = if row.is_null() { other_resources(annotations) } else { of_row };
        let architecture = architecture.map(str::to_owned).or(fittings.architecture);
        let mut hardware = Self {
            platform,
            cpu,
            memory,
            gpus: size.gpus.unwrap_or(Amount::ZERO),
            other_resources,
            reserved: resources(&fittings.reserved, "reserved")?,
            attachable_volumes: fittings.attachable_volumes,
            devices: fittings.devices,
            zone: zone.or(advertised(label::ZONE)).or(first_zone),
            region: region.or(advertised(label::REGION)),
            instance_type,
            architecture: architecture.or(advertised(label::ARCH)),
        };
        let gpu_type = annotations.get(annotation::CAPACITY_GPU_TYPE);
        if let Some(name) = gpu_type.filter(|name| name.contains('/') && *name != GPU_RESOURCE) {
            hardware.other_resources.set(name, std::mem::replace(&mut hardware.gpus, Amount::ZERO));
        }
        Ok(hardware)
    }
}

/// The region and the zone, as the labels of the node have them.
fn placement(spec: &Value) -> (Option<String>, Option<String>) {
    if let Some(location) = text(&spec["location"]) {
        // Azure numbers its zones, and puts the location in front for the label.
        let zone = text(&spec["zone"]).map(|number| format!("{location}-{number}"));
        return (Some(location), zone);
    }
    let first = |fields: &[&Value]| fields.iter().copied().find_map(text);
    let aws = &spec["placement"];
    (
        first(&[&aws["region"], &spec["region"]]),
        first(&[&aws["availabilityZone"], &spec["zone"], &spec["availabilityZone"]]),
    )
}

/// The pod and ephemeral-storage capacity that the annotations give.
fn other_resources(annotations: &Labels) -> Resources {
    let read = |key| annotated(annotations, key);
    let all = [
        ("pods", read(annotation::CAPACITY_PODS).or(read(annotation::LEGACY_PODS))),
        (DISK_RESOURCE, read(annotation::CAPACITY_DISK)),
    ];
    all.into_iter().filter_map(|(name, amount)| Some((name, amount?))).collect()
}

/// The annotations that OpenShift's controller for the platform would add to a pasted MachineSet,
/// so that it can grow from zero. A set that says anything of its size gets none.
pub fn missing_size_annotations(spec: &Value, annotations: &Labels) -> Option<Labels> {
    let keys = [
        annotation::CAPACITY_CPU,
        annotation::CAPACITY_MEMORY,
        annotation::LEGACY_CPU,
        annotation::LEGACY_MEMORY_MIB,
    ];
    let is_ours = Hardware::is_of_table(spec) || !spec["capacity"].is_null();
    if is_ours || keys.iter().any(|key| annotations.contains_key(*key)) {
        return None;
    }
    let hardware = Hardware::from_provider_spec(spec, &Labels::new()).ok()?;
    let mib = hardware.memory.holds(Amount::whole(1).times(MIB));
    let mut missing = labels([
        (annotation::LEGACY_CPU, hardware.cpu.to_string().as_str()),
        (annotation::LEGACY_MEMORY_MIB, &mib.to_string()),
        (annotation::LEGACY_GPUS, &hardware.gpus.to_string()),
    ]);
    if let Some(architecture) = hardware.architecture {
        let value = format!("{}={architecture}", label::ARCH);
        missing.insert(annotation::CAPACITY_LABELS.to_owned(), value);
    }
    missing.retain(|key, _| !annotations.contains_key(key));
    Some(missing)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(spec: &str, annotations: &[(&str, &str)]) -> Result<Hardware, HardwareError> {
        let spec = serde_saphyr::from_str(spec).unwrap();
        Hardware::from_provider_spec(&spec, &labels(annotations.iter().copied()))
    }

    fn size(hardware: &Hardware) -> [Amount; 3] {
        [hardware.cpu, hardware.memory, hardware.gpus]
    }

    fn amounts(texts: [&str; 3]) -> [Amount; 3] {
        texts.map(|text| text.parse().unwrap())
    }

    const OPENSHIFT: [(&str, &str); 3] = [
        (annotation::LEGACY_CPU, "12"),
        (annotation::LEGACY_MEMORY_MIB, "2048"),
        (annotation::LEGACY_GPUS, "3"),
    ];

    #[test]
    fn each_platform_tells_the_size_in_its_own_way() {
        for (spec, expected) in [
            ("instanceType: g4dn.2xlarge", ["8", "32Gi", "1"]),
            ("vmSize: Standard_E8s_v5", ["8", "64Gi", "0"]),
            ("{machineType: n1-standard-8, gpus: [{count: 2, type: t4}]}", ["8", "30Gi", "2"]),
            ("{numCPUs: 6, numCoresPerSocket: 2, memoryMiB: 24576}", ["6", "24Gi", "0"]),
            ("{vcpuSockets: 3, vcpusPerSocket: 2, memorySize: 20Gi}", ["6", "20Gi", "0"]),
            ("{instanceType: r5.2xlarge, capacity: {cpu: 3}}", ["3", "64Gi", "0"]),
        ] {
            assert_eq!(size(&read(spec, &[]).unwrap()), amounts(expected), "{spec}");
        }
    }

    #[test]
    fn annotations_tell_what_the_provider_spec_does_not() {
        let unknown = "instanceType: x9.huge";
        assert_eq!(size(&read(unknown, &OPENSHIFT).unwrap()), amounts(["12", "2Gi", "3"]));
        let known = read("instanceType: m5.large", &OPENSHIFT).unwrap();
        assert_eq!(size(&known), amounts(["2", "8Gi", "0"]));

        let upstream = [
            (annotation::CAPACITY_CPU, "64"),
            (annotation::CAPACITY_MEMORY, "256Gi"),
            (annotation::CAPACITY_GPUS, "2"),
            (annotation::CAPACITY_GPU_TYPE, "amd.com/gpu"),
            (annotation::CAPACITY_PODS, "250"),
            (annotation::CAPACITY_LABELS, "kubernetes.io/arch=s390x"),
        ];
        let host = read("hostSelector: {}", &upstream).unwrap();
        let capacity = ["cpu", "amd.com/gpu", "pods"].map(|name| host.capacity().get(name));
        assert_eq!(capacity, amounts(["64", "2", "250"]));
        assert_eq!(host.node_labels()[label::ARCH], "s390x");
        assert_eq!((host.platform, host.gpus), (Platform::BareMetal, Amount::ZERO));
    }

    #[test]
    fn a_node_gets_its_platforms_zone_and_architecture() {
        let aws = "kind: AWSMachineProviderConfig";
        for (spec, expected) in [
            (
                "{vmSize: Standard_D4ps_v5, location: eastus, zone: '2'}",
                ["eastus", "eastus-2", "arm64"],
            ),
            (
                "{machineType: n2-standard-4, region: us-east1, zone: us-east1-b}",
                ["us-east1", "us-east1-b", "amd64"],
            ),
            (
                &format!("{{{aws}, instanceType: c6g.large, placement: {{region: eu-west-1}}}}"),
                ["eu-west-1", "eu-west-1a", "arm64"],
            ),
        ] {
            let labels = read(spec, &[]).unwrap().node_labels();
            assert_eq!([label::REGION, label::ZONE, label::ARCH].map(|key| &labels[key]), expected);
        }
    }

    #[test]
    fn no_size_is_made_up() {
        for (spec, cause) in [
            ("{}", "no instance type"),
            ("instanceType: x9.huge", "x9.huge"),
            ("{numCPUs: 4, memoryMiB: 0}", "no CPUs and memory"),
            ("kind: BareMetalMachineProviderSpec", "hosts"),
        ] {
            let error = read(spec, &[(annotation::CAPACITY_CPU, "4")]).unwrap_err().to_string();
            assert!(
                error.contains(cause) && error.contains(annotation::CAPACITY_MEMORY),
                "{error}"
            );
        }
        assert!(matches!(read("capacity: {cpu: many}", &[]), Err(HardwareError::Malformed { .. })));
    }

    #[test]
    fn all_of_a_tables_row_reaches_its_nodes() {
        let listed = |name: &str, text: &str| [(name, text.parse().unwrap())].into_iter().collect();
        let row = Hardware {
            other_resources: listed("example.com/fpga", "2"),
            reserved: listed("cpu", "500m"),
            attachable_volumes: Some(3),
            devices: [("gpu.example.com".to_owned(), 4)].into(),
            architecture: Some("arm64".into()),
            region: Some("north".into()),
            zone: Some("north-1".into()),
            ..Hardware::default()
        };
        let mut spec = row.to_provider_spec();
        assert_eq!(Hardware::from_provider_spec(&spec, &Labels::new()).as_ref(), Ok(&row));

        spec["instanceType"] = json!("m5.large");
        let patched = Hardware::from_provider_spec(&spec, &Labels::new()).unwrap();
        assert_eq!(patched.allocatable().get("cpu"), "1500m".parse().unwrap());
        assert_eq!(patched.architecture.as_deref(), Some("amd64"));

        spec[TABLE_ROW]["reserved"]["cpu"] = json!("some");
        let error = Hardware::from_provider_spec(&spec, &Labels::new()).unwrap_err();
        assert!(error.to_string().starts_with("tableRow.reserved.cpu"), "{error}");
    }

    #[test]
    fn a_tables_row_holds_until_the_instance_type_is_patched() {
        let row = Hardware {
            platform: Platform::Aws,
            gpus: Amount::whole(2),
            zone: Some("us-east-2b".into()),
            instance_type: Some("t3.small".into()),
            ..Hardware::default()
        };
        let mut spec = row.to_provider_spec();
        assert_eq!(Hardware::from_provider_spec(&spec, &labels(OPENSHIFT)), Ok(row));
        assert_eq!(missing_size_annotations(&spec, &Labels::new()), None);

        spec["instanceType"] = json!("r5.2xlarge");
        let patched = Hardware::from_provider_spec(&spec, &Labels::new()).unwrap();
        assert_eq!(size(&patched), amounts(["8", "64Gi", "0"]));
    }
}
