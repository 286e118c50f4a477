//! The calls that the mock answers.

use serde_json::{Value, json};

use super::{
    groups::{Account, Activity, Group, Lifecycle},
    query::{Refusal, Request},
};

type Outcome = Result<Value, Refusal>;
type Action = fn(&mut Account, &Request) -> Outcome;

pub const ACTIONS: [(&str, Action); 5] = [
    ("DescribeAutoScalingGroups", describe_groups),
    ("DescribeLaunchConfigurations", describe_launch_configurations),
    ("DescribeScalingActivities", describe_activities),
    ("SetDesiredCapacity", set_desired_capacity),
    ("TerminateInstanceInAutoScalingGroup", terminate_instance),
];

const DEFAULT_PAGE: usize = 50;
const LARGEST_PAGE: usize = 100;

pub fn perform(account: &mut Account, request: &Request) -> Outcome {
    let action = request.action();
    let unknown = || Refusal {
        code: "InvalidAction",
        message: format!("Could not find operation {action} for version 2011-01-01"),
    };
    ACTIONS.iter().find(|(name, _)| *name == action).ok_or_else(unknown)?.1(account, request)
}

/// The groups that a call is about.
pub fn groups_named(account: &Account, request: &Request) -> Vec<String> {
    let owns = |group: &&Group| {
        group.instances.iter().any(|i| Some(i.id.as_str()) == request.text("InstanceId"))
    };
    let owner = account.groups.values().find(owns).map(|group| group.config.name.as_str());
    let named = request
        .members("AutoScalingGroupNames", "")
        .into_iter()
        .chain(request.text("AutoScalingGroupName"));
    named.chain(owner).map(str::to_owned).collect()
}

fn page(request: &Request, name: &str, items: Vec<Value>) -> Outcome {
    let start: usize = request.optional("NextToken")?.unwrap_or(0);
    let size = request.optional("MaxRecords")?.unwrap_or(DEFAULT_PAGE);
    if !(1..=LARGEST_PAGE).contains(&size) {
        return Err(Refusal::invalid(format!("MaxRecords must be between 1 and {LARGEST_PAGE}")));
    }
    let next = start.checked_add(size).filter(|next| *next < items.len());
    Ok(json!({
        name: items.into_iter().skip(start).take(size).collect::<Vec<_>>(),
        "NextToken": next,
    }))
}

fn named_group<'a>(account: &'a mut Account, request: &Request) -> Result<&'a mut Group, Refusal> {
    let name: String = request.required("AutoScalingGroupName")?;
    account
        .groups
        .get_mut(&name)
        .ok_or_else(|| Refusal::invalid(format!("AutoScalingGroup name not found - {name}")))
}

fn describe_groups(account: &mut Account, request: &Request) -> Outcome {
    let names = request.members("AutoScalingGroupNames", "");
    let mut groups: Vec<_> = account.groups.values().collect();
    groups.retain(|group| names.is_empty() || names.contains(&group.config.name.as_str()));
    for (index, filter) in request.members("Filters", ".Name").into_iter().enumerate() {
        let values = request.members(&format!("Filters.member.{}.Values", index + 1), "");
        let key = filter.strip_prefix("tag:");
        if key.is_none() && !["tag-key", "tag-value"].contains(&filter) {
            return Err(Refusal::invalid(format!("The filter '{filter}' is invalid")));
        }
        let matches = |(tag, value): (&String, &String)| {
            let compared = if filter == "tag-key" { tag } else { value };
            key.is_none_or(|key| key == tag) && values.contains(&compared.as_str())
        };
        groups.retain(|group| group.config.tags.iter().any(matches));
    }
    page(request, "AutoScalingGroups", groups.into_iter().map(describe_group).collect())
}

fn describe_group(group: &Group) -> Value {
    let config = &group.config;
    let instances = group.instances.iter().map(|instance| {
        json!({
            "InstanceId": instance.id,
            "InstanceType": config.hardware.aws_instance_type(),
            "AvailabilityZone": config.hardware.aws_zone(),
            "HealthStatus": "Healthy",
            "ProtectedFromScaleIn": false,
            "LifecycleState": match instance.state {
                Lifecycle::Pending => "Pending",
                Lifecycle::InService => "InService",
                Lifecycle::Terminating { .. } => "Terminating",
            },
        })
    });
    let tags = config.tags.iter().map(|(key, value)| {
        json!({
            "Key": key,
            "Value": value,
            "ResourceId": config.name,
            "ResourceType": "auto-scaling-group",
            "PropagateAtLaunch": false,
        })
    });
    json!({
        "AutoScalingGroupName": config.name,
        "LaunchConfigurationName": config.name,
        "MinSize": config.min,
        "MaxSize": config.max,
        "DesiredCapacity": config.desired,
        "DefaultCooldown": 300,
        "HealthCheckType": "EC2",
        "CreatedTime": format!("{:.3}", group.created),
        "AvailabilityZones": [config.hardware.aws_zone()],
        "Instances": instances.collect::<Vec<_>>(),
        "Tags": tags.collect::<Vec<_>>(),
    })
}

/// Each group has one launch configuration, of its own name.
fn describe_launch_configurations(account: &mut Account, request: &Request) -> Outcome {
    let names = request.members("LaunchConfigurationNames", "");
    let groups = account
        .groups
        .values()
        .filter(|group| names.is_empty() || names.contains(&group.config.name.as_str()));
    let configurations = groups.map(|group| {
        json!({
            "LaunchConfigurationName": group.config.name,
            "ImageId": "ami-00000000000000000",
            "InstanceType": group.config.hardware.aws_instance_type(),
            "CreatedTime": format!("{:.3}", group.created),
        })
    });
    page(request, "LaunchConfigurations", configurations.collect())
}

fn describe_activities(account: &mut Account, request: &Request) -> Outcome {
    let group = named_group(account, request)?;
    page(
        request,
        "Activities",
        group.activities.iter().rev().map(|a| describe_activity(group, a)).collect(),
    )
}

fn describe_activity(group: &Group, activity: &Activity) -> Value {
    json!({
        "ActivityId": format!("{}-{}", group.config.name, activity.number),
        "AutoScalingGroupName": group.config.name,
        "Description": activity.description,
        "Cause": "The desired and the actual capacity differed.",
        "StartTime": format!("{:.3}", activity.started),
        "StatusCode": if activity.failure.is_some() { "Failed" } else { "Successful" },
        "StatusMessage": activity.failure,
    })
}

fn set_desired_capacity(account: &mut Account, request: &Request) -> Outcome {
    let desired: u32 = request.required("DesiredCapacity")?;
    let config = &mut named_group(account, request)?.config;
    let breach = if desired > config.max {
        format!("above max value {}", config.max)
    } else if desired < config.min {
        format!("below min value {}", config.min)
    } else {
        config.desired = desired;
        return Ok(Value::Null);
    };
    Err(Refusal::invalid(format!(
        "New SetDesiredCapacity value {desired} is {breach} for the AutoScalingGroup."
    )))
}

fn terminate_instance(account: &mut Account, request: &Request) -> Outcome {
    let id: String = request.required("InstanceId")?;
    let decrement: bool = request.required("ShouldDecrementDesiredCapacity")?;
    let mut groups = account.groups.values_mut();
    let group =
        groups.find(|group| group.instances.iter().any(|i| i.id == id && !i.is_terminating()));
    let group = group.ok_or_else(|| {
        Refusal::invalid(format!(
            "Instance Id not found - No managed instance found for instance ID: {id}"
        ))
    })?;
    if decrement {
        if group.config.desired <= group.config.min {
            return Err(Refusal::invalid(format!(
                "Currently, desiredSize equals minSize ({}). Terminating instance without \
                 replacement will violate group's min size constraint.",
                group.config.min
            )));
        }
        group.config.desired -= 1;
    }
    let activity = group.terminate(&id, &account.clock, &account.record);
    Ok(json!({"Activity": describe_activity(group, &activity)}))
}

#[cfg(test)]
mod tests {
    use super::{super::GroupConfig, *};
    use crate::{
        api::object::labels,
        clock::{Clock, Pace},
        record::Record,
    };

    fn account() -> Account {
        let clock = Clock::new(Pace::Stepped);
        let mut account = Account::new(&clock, &Record::new(&clock));
        for (name, team) in [("a", "red"), ("b", "blue"), ("c", "red")] {
            let (tags, labels) = (labels([("team", team)]), labels([]));
            let hardware = Default::default();
            account.create(GroupConfig {
                name: name.into(),
                min: 1,
                max: 5,
                desired: 1,
                tags,
                hardware,
                labels,
                taints: vec![],
            });
        }
        account
    }

    fn call(account: &mut Account, body: &str) -> Outcome {
        perform(account, &Request::parse(body))
    }

    #[test]
    fn a_size_beyond_the_bounds_is_refused() {
        let mut account = account();
        let mut set = |size: &str| {
            call(
                &mut account,
                &format!("Action=SetDesiredCapacity&AutoScalingGroupName=a&DesiredCapacity={size}"),
            )
        };
        assert!(set("5").is_ok());
        assert!(set("6").unwrap_err().message.contains("above max value 5"));
        assert!(set("0").unwrap_err().message.contains("below min value 1"));
        assert_eq!(set("x").unwrap_err().code, "ValidationError");
        assert_eq!(account.groups["a"].config.desired, 5);
    }

    #[test]
    fn groups_are_filtered_by_tag_and_paged() {
        let query = "Action=DescribeAutoScalingGroups&MaxRecords=1&Filters.member.1.Name=tag:team&Filters.member.1.Values.member.1=red";
        let first = call(&mut account(), query).unwrap();
        let second =
            call(&mut account(), &format!("{query}&NextToken={}", first["NextToken"])).unwrap();
        assert_eq!(
            [&first, &second].map(|page| &page["AutoScalingGroups"][0]["AutoScalingGroupName"]),
            ["a", "c"]
        );
        assert!(second["NextToken"].is_null());
    }

    #[test]
    fn an_unknown_action_gets_the_protocols_error() {
        assert_eq!(call(&mut account(), "Action=Nope").unwrap_err().code, "InvalidAction");
    }
}
