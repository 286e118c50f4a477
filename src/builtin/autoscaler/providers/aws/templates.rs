//! Template nodes for auto scaling groups, built from the instance type and overridden by tags.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use super::{
    client::{AwsError, Client, Query},
    replies::{
        AutoScalingGroup, Choice, InstanceType, LaunchConfiguration, Tag, TemplateReference,
        TemplateVersion,
    },
};
use crate::{
    builtin::{
        Fault, Faults,
        autoscaler::{fit::NodeShape, providers::advertised},
    },
    k8s::{
        names::{GPU_RESOURCE, label, tag},
        node::parse_taints,
        object::{Labels, labels},
        quantity::{Amount, Resources},
    },
    time::Moment,
    wire::aws::Service::{AutoScaling, Ec2},
};

/// The most launch configurations named in one request.
const MAX_CONFIGURATIONS: usize = 50;
/// The most instance types named in one request.
const MAX_TYPES: usize = 100;
/// How long a source's instance type is cached. It must expire, because `$Latest` can come to mean
/// another version of a launch template.
const CACHE_TTL: Duration = Duration::from_secs(20 * 60);

/// Where a group's instance type is named.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    /// The group's mixed instances policy names this instance type directly.
    Direct(String),
    /// The launch configuration with this name.
    Configuration(String),
    /// A version of a launch template.
    Template(TemplateReference),
}

/// A cache of each group's instance type, and of each type's resources.
#[derive(Default)]
pub struct Templates {
    /// The instance type that each source names. `None` if AWS was asked and gave none.
    names: BTreeMap<Source, Option<String>>,
    /// The description of each instance type, by name. `None` if AWS does not know the type.
    types: BTreeMap<String, Option<InstanceType>>,
    /// The sources that have been read since `renewed`.
    fresh: BTreeSet<Source>,
    /// When `fresh` was last cleared.
    renewed: Moment,
}

impl Templates {
    /// Fetches what is missing or expired for `groups`, and returns the errors. An entry that
    /// cannot be read keeps its old value, and is requested again on the next refresh.
    pub async fn refresh(
        &mut self,
        client: &mut Client,
        groups: &[AutoScalingGroup],
        now: Moment,
    ) -> Vec<AwsError> {
        if now >= self.renewed + CACHE_TTL {
            (self.fresh, self.renewed) = (BTreeSet::new(), now);
        }
        let due: BTreeSet<_> = groups
            .iter()
            .filter_map(source)
            .filter(|source| !self.fresh.contains(source))
            .collect();
        let (mut errors, mut configurations) = (Vec::new(), Vec::new());
        for source in due {
            match &source {
                Source::Direct(name) => self.learn(source.clone(), Some(name.clone())),
                Source::Configuration(name) => configurations.push(name.clone()),
                Source::Template(template) => {
                    errors.extend(self.read_template(client, template).await.err())
                }
            }
        }
        for batch in configurations.chunks(MAX_CONFIGURATIONS) {
            errors.extend(self.read_configurations(client, batch).await.err());
        }
        let unknown: BTreeSet<_> = self
            .names
            .values()
            .flatten()
            .filter(|name| !self.types.contains_key(*name))
            .cloned()
            .collect();
        for batch in Vec::from_iter(unknown).chunks(MAX_TYPES) {
            errors.extend(self.read_types(client, batch).await.err());
        }
        errors
    }

    /// Describes a new node of the group. The error says why that is not possible.
    pub fn of(&self, group: &AutoScalingGroup, faults: &Faults) -> Result<NodeShape, String> {
        let name = source(group).and_then(|source| self.names.get(&source)?.as_ref());
        let (mut capacity, mut own, mut taints) = (Resources::default(), Labels::new(), Vec::new());
        if let Some(zone) = group.availability_zones.member.first() {
            let region = zone.trim_end_matches(|c: char| c.is_ascii_lowercase());
            own = labels([
                (label::ZONE, zone.as_str()),
                (label::AWS_EBS_ZONE, zone),
                (label::REGION, region),
            ]);
        }
        if faults.has(Fault::EbsZoneNotInTemplate) {
            own.remove(label::AWS_EBS_ZONE);
        }
        own.extend(name.map(|name| (label::INSTANCE_TYPE.to_owned(), name.clone())));
        if let Some(known) = name.and_then(|name| self.types.get(name)?.as_ref()) {
            let gpus =
                known.gpu_info.iter().flat_map(|info| &info.gpus.member).map(|gpu| gpu.count).sum();
            capacity = resources(known.v_cpu_info.default_v_cpus, known.memory_info.mib, gpus);
            if known
                .processor_info
                .supported_architectures
                .member
                .iter()
                .any(|name| name == "arm64")
            {
                own.extend(labels([(label::ARCH, "arm64"), (label::BETA_ARCH, "arm64")]));
            }
        } else if let Some(least) =
            first_override(group).and_then(|choice| choice.instance_requirements.as_ref())
        {
            capacity =
                resources(least.v_cpu_count.min, least.memory_mib.min, least.accelerator_count.min);
        }

        for Tag { key, value } in &group.tags.member {
            let malformed = |why: &dyn std::error::Error| format!("its tag {key}: {why}");
            if let Some(name) = key.strip_prefix(tag::TEMPLATE_RESOURCE) {
                capacity.set(name, value.parse().map_err(|error| malformed(&error))?);
            } else if let Some(key) = key.strip_prefix(tag::TEMPLATE_LABEL) {
                own.insert(key.to_owned(), value.clone());
            } else if let Some(key) = key.strip_prefix(tag::TEMPLATE_TAINT) {
                taints.extend(
                    parse_taints(&format!("{key}={value}")).map_err(|error| malformed(&error))?,
                );
            }
        }
        advertised(capacity, own, taints).ok_or_else(|| {
            let name = name.map(|name| format!(" {name}")).unwrap_or_default();
            format!(
                "its instance type{name} is unknown; tag it with {}cpu and memory",
                tag::TEMPLATE_RESOURCE
            )
        })
    }

    fn learn(&mut self, source: Source, name: Option<String>) {
        self.fresh.insert(source.clone());
        self.names.insert(source, name);
    }

    async fn read_template(
        &mut self,
        client: &mut Client,
        template: &TemplateReference,
    ) -> Result<(), AwsError> {
        let query = Query::new(Ec2, "DescribeLaunchTemplateVersions")
            .with("LaunchTemplateName", &template.launch_template_name)
            .with_list(
                "LaunchTemplateVersion",
                &[template.version.as_deref().unwrap_or("$Default")],
            );
        let version = client.all::<TemplateVersion>(query).await?.pop();
        self.learn(
            Source::Template(template.clone()),
            version.and_then(|version| version.launch_template_data.instance_type),
        );
        Ok(())
    }

    async fn read_configurations(
        &mut self,
        client: &mut Client,
        names: &[String],
    ) -> Result<(), AwsError> {
        let query = Query::new(AutoScaling, "DescribeLaunchConfigurations")
            .with_list("LaunchConfigurationNames", names);
        let found: Vec<LaunchConfiguration> = client.all(query).await?;
        for name in names {
            let own = found.iter().find(|found| found.launch_configuration_name == *name);
            self.learn(
                Source::Configuration(name.clone()),
                own.map(|own| own.instance_type.clone()),
            );
        }
        Ok(())
    }

    /// Fetches instance types. It uses a filter, because one unknown name in a list of names would
    /// fail the whole call.
    async fn read_types(&mut self, client: &mut Client, names: &[String]) -> Result<(), AwsError> {
        let query = Query::new(Ec2, "DescribeInstanceTypes").with("Filter.1.Name", "instance-type");
        let found: Vec<InstanceType> = client.all(query.with_list("Filter.1.Value", names)).await?;
        self.types.extend(names.iter().map(|name| (name.clone(), None)));
        self.types
            .extend(found.into_iter().map(|known| (known.instance_type.clone(), Some(known))));
        Ok(())
    }
}

/// The first override of the group's mixed instances policy, which stands for all of its types.
fn first_override(group: &AutoScalingGroup) -> Option<&Choice> {
    group.mixed_instances_policy.as_ref()?.launch_template.overrides.as_ref()?.member.first()
}

fn source(group: &AutoScalingGroup) -> Option<Source> {
    if let Some(choice) = first_override(group) {
        return choice.instance_type.clone().map(Source::Direct);
    }
    let mixed = group
        .mixed_instances_policy
        .as_ref()
        .map(|policy| &policy.launch_template.launch_template_specification);
    let template = mixed.or(group.launch_template.as_ref()).cloned().map(Source::Template);
    template.or_else(|| group.launch_configuration_name.clone().map(Source::Configuration))
}

fn resources(cpus: u32, memory_mib: u32, gpus: u32) -> Resources {
    let all = [
        ("cpu", cpus.into()),
        ("memory", i64::from(memory_mib) << 20),
        (GPU_RESOURCE, gpus.into()),
    ];
    all.into_iter()
        .filter(|(_, units)| *units > 0)
        .map(|(name, units)| (name, Amount::whole(units)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_malformed_tag_is_named_with_its_cure() {
        let key = format!("{}memory", tag::TEMPLATE_RESOURCE);
        let xml = format!(
            "<member><AutoScalingGroupName>a</AutoScalingGroupName><MinSize>0</MinSize>\
             <MaxSize>1</MaxSize><DesiredCapacity>0</DesiredCapacity><AvailabilityZones/><Instances/>\
             <Tags><member><Key>{key}</Key><Value>16GB</Value></member></Tags></member>"
        );
        let error = Templates::default()
            .of(&quick_xml::de::from_str(&xml).unwrap(), &Faults::default())
            .unwrap_err();
        assert!(error.contains(&key) && error.contains("write it like"), "{error}");
    }
}
