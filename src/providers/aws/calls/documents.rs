//! A group and its parts, as Auto Scaling describes them.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Group, ec2::image_id};
use crate::{
    providers::aws::{
        Hook, Transition,
        group::{Activity, Blueprint, Cause, Instance},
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
        format!("{}-configuration", self.config.name)
    }

    pub fn image_id(&self) -> &'static str {
        image_id(ec2_types::architecture(self.config.hardware.aws_instance_type()))
    }

    pub fn activity_id(&self, activity: &Activity) -> String {
        self.uuid(activity.number + 1)
    }

    pub fn describe(&self) -> Value {
        let config = &self.config;
        let mut document = json!({
            "AutoScalingGroupName": config.name,
            "AutoScalingGroupARN": self.arn("autoScalingGroup", &config.name),
            "MinSize": config.min,
            "MaxSize": config.max,
            "DesiredCapacity": config.desired,
            "DefaultCooldown": COOLDOWN.as_secs(),
            "AvailabilityZones": [config.hardware.aws_zone()],
            "LoadBalancerNames": [],
            "TargetGroupARNs": [],
            "HealthCheckType": "EC2",
            "HealthCheckGracePeriod": 300,
            "Instances": self.instances.iter().map(|instance| self.describe_instance(instance)).collect::<Vec<_>>(),
            "CreatedTime": stamp(self.created),
            "SuspendedProcesses": [],
            "EnabledMetrics": [],
            "Tags": self.describe_tags().collect::<Vec<_>>(),
            "TerminationPolicies": ["Default"],
            "NewInstancesProtectedFromScaleIn": false,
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
                self.mixed_policy(json!({"InstanceType": config.hardware.aws_instance_type()}))
            }
            Blueprint::Requirements => {
                self.mixed_policy(json!({"InstanceRequirements": self.requirements()}))
            }
        };
        document[field] = value;
        document
    }

    pub fn describe_instance(&self, instance: &Instance) -> Value {
        let has_configuration = self.config.blueprint == Blueprint::Configuration;
        json!({
            "InstanceId": instance.id,
            "InstanceType": self.config.hardware.aws_instance_type(),
            "AvailabilityZone": self.config.hardware.aws_zone(),
            "LifecycleState": instance.state,
            "HealthStatus": "Healthy",
            "LaunchConfigurationName": has_configuration.then(|| self.configuration_name()),
            "LaunchTemplate": (!has_configuration).then(|| self.template_reference("1")),
            "ProtectedFromScaleIn": false,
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

    /// The field name and value of a mixed instances policy whose only override is `choice`.
    fn mixed_policy(&self, choice: Value) -> (&'static str, Value) {
        let policy = json!({
            "LaunchTemplate": {"LaunchTemplateSpecification": self.template_reference("$Latest"), "Overrides": [choice]},
            "InstancesDistribution": {
                "OnDemandAllocationStrategy": "lowest-price",
                "OnDemandBaseCapacity": 0,
                "OnDemandPercentageAboveBaseCapacity": 100,
                "SpotAllocationStrategy": "lowest-price",
                "SpotInstancePools": 2,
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
