//! A group and its parts, as Auto Scaling describes them.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Group, ec2::image_id};
use crate::{
    providers::aws::{
        Hook, Transition,
        group::{Activity, Blueprint, Cause},
        instance::Instance,
    },
    sim::ec2_types,
};

/// The id of the mock's AWS account.
pub const ACCOUNT: &str = "123456789012";
pub const COOLDOWN: Duration = Duration::from_secs(300);
/// The cap on a lifecycle hook's `GlobalTimeout`.
const LONGEST_WAIT_SECONDS: u64 = 48 * 3600;

/// Formats a time as AWS does, with milliseconds.
pub fn stamp(time: Timestamp) -> String {
    format!("{time:.3}")
}

impl Group {
    pub fn template_name(&self) -> String {
        format!("{}-template", self.config.name)
    }

    pub fn template_id(&self) -> String {
        format!("lt-{:017x}", self.number)
    }

    pub fn configuration_name(&self) -> String {
        self.configuration_of_version(self.version)
    }

    /// A launch configuration cannot be changed, so each update makes one with another name.
    fn configuration_of_version(&self, version: u32) -> String {
        match version {
            1 => format!("{}-configuration", self.config.name),
            _ => format!("{}-configuration-{version}", self.config.name),
        }
    }

    pub fn image_id(&self) -> &'static str {
        image_id(ec2_types::architecture(self.config.hardware.aws_instance_type()))
    }

    pub fn activity_id(&self, activity: &Activity) -> String {
        self.uuid(activity.number + 1)
    }

    pub fn describe(&self) -> Value {
        let config = &self.config;
        let zones = match config.mix.zones.as_slice() {
            [] => json!([config.hardware.aws_zone()]),
            zones => json!(zones),
        };
        let mut document = json!({
            "AutoScalingGroupName": config.name,
            "AutoScalingGroupARN": self.arn("autoScalingGroup", &config.name),
            "MinSize": config.min,
            "MaxSize": config.max,
            "DesiredCapacity": config.desired,
            "DefaultCooldown": COOLDOWN.as_secs(),
            "AvailabilityZones": zones,
            "LoadBalancerNames": [],
            "TargetGroupARNs": [],
            "HealthCheckType": "EC2",
            "HealthCheckGracePeriod": 300,
            "Instances": self.instances.iter().map(|instance| self.describe_instance(instance)).collect::<Vec<_>>(),
            "CreatedTime": stamp(self.created),
            "SuspendedProcesses": [],
            "EnabledMetrics": [],
            "Tags": self.describe_tags().collect::<Vec<_>>(),
            "TerminationPolicies": config.termination_policies,
            "NewInstancesProtectedFromScaleIn": self.protects_new,
            "CapacityRebalance": false,
            "ServiceLinkedRoleARN": format!(
                "arn:aws:iam::{ACCOUNT}:role/aws-service-role/autoscaling.amazonaws.com/AWSServiceRoleForAutoScaling"
            ),
        });
        let (field, value) = match config.blueprint {
            Blueprint::Template => ("LaunchTemplate", self.template_reference("$Latest")),
            Blueprint::Configuration => {
                ("LaunchConfigurationName", json!(self.configuration_name()))
            }
            Blueprint::MixedTypes => {
                let others = config.mix.types.iter().skip(1).map(|kind| kind.name.as_str());
                let types = [config.hardware.aws_instance_type()].into_iter().chain(others);
                let overrides = types.map(|name| json!({"InstanceType": name})).collect();
                self.mixed_policy(overrides, "prioritized")
            }
            Blueprint::Requirements => self.mixed_policy(
                json!([{"InstanceRequirements": self.requirements()}]),
                "lowest-price",
            ),
        };
        document[field] = value;
        document
    }

    pub fn describe_instance(&self, instance: &Instance) -> Value {
        let has_configuration = self.config.blueprint == Blueprint::Configuration;
        json!({
            "InstanceId": instance.id,
            "InstanceType": instance.hardware.aws_instance_type(),
            "AvailabilityZone": instance.hardware.aws_zone(),
            "LifecycleState": instance.state,
            "HealthStatus": instance.health(),
            "LaunchConfigurationName": has_configuration.then(|| self.configuration_of_version(instance.version)),
            "LaunchTemplate": (!has_configuration).then(|| self.template_reference(&instance.version.to_string())),
            "ProtectedFromScaleIn": instance.is_protected,
        })
    }

    pub fn describe_tags(&self) -> impl Iterator<Item = Value> {
        self.config.tags.iter().map(|(key, value)| {
            json!({
                "Key": key,
                "Value": value,
                "ResourceId": self.config.name,
                "ResourceType": "auto-scaling-group",
                "PropagateAtLaunch": false,
            })
        })
    }

    pub fn describe_configuration(&self) -> Value {
        json!({
            "LaunchConfigurationName": self.configuration_name(),
            "LaunchConfigurationARN": self.arn("launchConfiguration", &self.configuration_name()),
            "ImageId": self.image_id(),
            "InstanceType": self.config.hardware.aws_instance_type(),
            "SecurityGroups": [],
            "BlockDeviceMappings": [],
            "InstanceMonitoring": {"Enabled": false},
            "EbsOptimized": false,
            "AssociatePublicIpAddress": false,
            "CreatedTime": stamp(self.created),
        })
    }

    pub fn describe_activity(&self, activity: &Activity) -> Value {
        let cause = match activity.cause {
            Cause::Size => "a difference between desired and actual capacity",
            Cause::Request => "a user request",
            Cause::HealthCheck => {
                "an EC2 health check indicating it has been terminated or stopped"
            }
            Cause::Interruption => "an EC2 Spot Instance interruption notice",
            Cause::Abandoned => "a launch failure",
        };
        json!({
            "ActivityId": self.activity_id(activity),
            "AutoScalingGroupName": self.config.name,
            "Description": activity.description,
            "Cause": format!("At {:.0} an instance was started or ended in response to {cause}.", activity.started),
            "StartTime": stamp(activity.started),
            "EndTime": activity.ended.map(stamp),
            "StatusCode": activity.status,
            "StatusMessage": activity.message,
            "Progress": activity.ended.map_or(0, |_| 100),
        })
    }

    pub fn describe_hook(&self, hook: Hook) -> Value {
        let event = if hook.transition == Transition::Launch { "LAUNCHING" } else { "TERMINATING" };
        json!({
            "LifecycleHookName": hook.name(),
            "AutoScalingGroupName": self.config.name,
            "LifecycleTransition": format!("autoscaling:EC2_INSTANCE_{event}"),
            "HeartbeatTimeout": hook.timeout.as_secs(),
            "GlobalTimeout": (hook.timeout.as_secs() * 100).min(LONGEST_WAIT_SECONDS),
            "DefaultResult": if hook.abandons { "ABANDON" } else { "CONTINUE" },
        })
    }

    fn template_reference(&self, version: &str) -> Value {
        json!({"LaunchTemplateId": self.template_id(), "LaunchTemplateName": self.template_name(), "Version": version})
    }

    /// The field name and value of a mixed instances policy. `strategy` is that for on-demand
    /// instances.
    fn mixed_policy(&self, overrides: Value, strategy: &str) -> (&'static str, Value) {
        let policy = json!({
            "LaunchTemplate": {"LaunchTemplateSpecification": self.template_reference("$Latest"), "Overrides": overrides},
            "InstancesDistribution": {
                "OnDemandAllocationStrategy": strategy,
                "OnDemandBaseCapacity": 0,
                "OnDemandPercentageAboveBaseCapacity": 100 - self.config.mix.spot_percent,
                "SpotAllocationStrategy": "lowest-price",
                "SpotInstancePools": self.config.mix.types.len().max(2),
            },
        });
        ("MixedInstancesPolicy", policy)
    }

    /// The `InstanceRequirements` that ask for at least what the group's nodes have.
    fn requirements(&self) -> Value {
        let hardware = &self.config.hardware;
        let gpus = hardware.gpus.as_f64() as u64;
        json!({
            "VCpuCount": {"Min": hardware.cpu.as_f64() as u64},
            "MemoryMiB": {"Min": hardware.memory.as_f64() as u64 >> 20},
            "AcceleratorCount": if gpus > 0 { json!({"Min": gpus}) } else { json!({"Max": 0}) },
            "AcceleratorTypes": (gpus > 0).then_some(["gpu"]),
            "AcceleratorManufacturers": (gpus > 0).then_some(["nvidia"]),
        })
    }

    fn arn(&self, kind: &str, name: &str) -> String {
        let region = self.config.hardware.aws_region();
        format!("arn:aws:autoscaling:{region}:{ACCOUNT}:{kind}:{}:{kind}Name/{name}", self.uuid(0))
    }

    /// A repeatable UUID for the group (`part` 0) or for one of its activities.
    fn uuid(&self, part: usize) -> String {
        format!("{:08x}-0000-4000-8000-{part:012x}", self.number)
    }
}
