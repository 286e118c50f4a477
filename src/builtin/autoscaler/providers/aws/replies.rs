//! The parts of AWS's replies that the provider reads.

use quick_xml::{DeError, de::from_str};
use serde::{Deserialize, de::DeserializeOwned};

use crate::wire::aws::Service;

/// An XML list, whose elements are `<member>` in Auto Scaling and `<item>` in EC2.
#[derive(Deserialize)]
#[serde(bound = "T: Deserialize<'de>")]
pub struct Members<T> {
    #[serde(default = "Vec::new", alias = "item")]
    pub member: Vec<T>,
}

/// One page of the reply to any of the `Describe…` calls.
#[derive(Deserialize)]
#[serde(bound = "T: Deserialize<'de>")]
pub struct Page<T> {
    #[serde(
        rename = "AutoScalingGroups",
        alias = "Activities",
        alias = "LaunchConfigurations",
        alias = "launchTemplateVersionSet",
        alias = "instanceTypeSet"
    )]
    pub items: Members<T>,
    #[serde(rename = "NextToken", alias = "nextToken")]
    pub next_token: Option<String>,
}

impl<T: DeserializeOwned> Page<T> {
    pub fn parse(service: Service, xml: &str) -> Result<Self, DeError> {
        #[derive(Deserialize)]
        #[serde(bound = "T: Deserialize<'de>")]
        struct Wrapped<T> {
            #[serde(
                rename = "DescribeAutoScalingGroupsResult",
                alias = "DescribeScalingActivitiesResult",
                alias = "DescribeLaunchConfigurationsResult"
            )]
            page: Page<T>,
        }
        match service {
            Service::AutoScaling => from_str::<Wrapped<T>>(xml).map(|reply| reply.page),
            Service::Ec2 => from_str(xml),
        }
    }
}

/// The body of an error response. EC2 nests the error one level deeper than Auto Scaling does.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ErrorReply {
    #[serde(alias = "Errors")]
    error: Option<Box<Self>>,
    code: Option<String>,
    message: Option<String>,
}

impl ErrorReply {
    /// Returns the error's code and message, or `None` if `xml` is not an AWS error.
    pub fn parse(xml: &str) -> Option<(String, String)> {
        let mut reply: Self = from_str(xml).ok()?;
        while let Some(inner) = reply.error {
            reply = *inner;
        }
        Some((reply.code?, reply.message.unwrap_or_default()))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct AutoScalingGroup {
    #[serde(rename = "AutoScalingGroupName")]
    pub name: String,
    pub min_size: u32,
    pub max_size: u32,
    pub desired_capacity: u32,
    pub availability_zones: Members<String>,
    pub instances: Members<Instance>,
    pub tags: Members<Tag>,
    pub launch_configuration_name: Option<String>,
    pub launch_template: Option<TemplateReference>,
    pub mixed_instances_policy: Option<MixedPolicy>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Instance {
    pub instance_id: String,
    pub availability_zone: String,
    pub lifecycle_state: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Tag {
    pub key: String,
    #[serde(default)]
    pub value: String,
}

/// AWS's `LaunchTemplateSpecification`. No version means `$Default`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct TemplateReference {
    pub launch_template_name: String,
    pub version: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct MixedPolicy {
    pub launch_template: MixedTemplate,
}

/// The `LaunchTemplate` of a mixed instances policy.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct MixedTemplate {
    pub launch_template_specification: TemplateReference,
    pub overrides: Option<Members<Choice>>,
}

/// AWS's `LaunchTemplateOverrides`: an instance type, or the requirements that a type must meet.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Choice {
    pub instance_type: Option<String>,
    pub instance_requirements: Option<Requirements>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Requirements {
    pub v_cpu_count: Range,
    #[serde(rename = "MemoryMiB")]
    pub memory_mib: Range,
    #[serde(default)]
    pub accelerator_count: Range,
}

/// A range in `InstanceRequirements`, of which only the minimum is read.
#[derive(Default, Deserialize)]
pub struct Range {
    #[serde(rename = "Min", default)]
    pub min: u32,
}

/// A scaling activity, such as an attempt to launch an instance.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Activity {
    pub activity_id: String,
    #[serde(default)]
    pub description: String,
    pub status_code: String,
    #[serde(default)]
    pub status_message: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct LaunchConfiguration {
    pub launch_configuration_name: String,
    pub instance_type: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TemplateVersion {
    pub launch_template_data: TemplateData,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TemplateData {
    pub instance_type: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct InstanceType {
    pub instance_type: String,
    pub v_cpu_info: Cpus,
    pub memory_info: Memory,
    pub processor_info: Processor,
    pub gpu_info: Option<Gpus>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Cpus {
    pub default_v_cpus: u32,
}

#[derive(Deserialize)]
pub struct Memory {
    #[serde(rename = "sizeInMiB")]
    pub mib: u32,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Processor {
    pub supported_architectures: Members<String>,
}

#[derive(Deserialize)]
pub struct Gpus {
    pub gpus: Members<Gpu>,
}

#[derive(Deserialize)]
pub struct Gpu {
    pub count: u32,
}
