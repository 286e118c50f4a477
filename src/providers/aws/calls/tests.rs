use std::time::Duration;

use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};
use serde_json::json;

use super::*;
use crate::{
    k8s::object::labels,
    providers::{
        GroupSpec,
        aws::{columns, group::GroupConfig, instance::Instance, protocol::reply},
    },
    record::Record,
    sim::{Hardware, Launch},
    time::{Clock, Pace},
    wire::aws::Lifecycle,
};

fn account() -> Account {
    let clock = Clock::new(Pace::Stepped);
    let mut account = Account::new(crate::providers::aws::PROVIDER, &clock, &Record::new(&clock));
    for (name, team) in [("a", "red"), ("b", "blue"), ("c", "red")] {
        let tags = labels([("team", team)]);
        account.create(GroupConfig {
            name: name.into(),
            min: 1,
            max: 5,
            desired: 1,
            tags,
            ..Default::default()
        });
    }
    account
}

fn request(action: &str, rest: &str) -> Request {
    let service =
        CALLS.iter().find(|call| call.name == action).map_or(AutoScaling, |call| call.service);
    Request::parse(&format!("Action={action}&Version={}", service.version()), rest.as_bytes())
}

fn ask(action: &str, rest: &str) -> Outcome {
    perform(&mut account(), &request(action, rest))
}

fn names(list: &str, count: usize) -> String {
    (1..=count).map(|number| format!("{list}.member.{number}=a&")).collect()
}

#[test]
fn a_size_beyond_the_bounds_is_refused() {
    let mut account = account();
    let mut set = |size: &str| {
        perform(
            &mut account,
            &request(
                "SetDesiredCapacity",
                &format!("AutoScalingGroupName=a&DesiredCapacity={size}"),
            ),
        )
    };
    assert!(set("5").is_ok());
    assert!(set("6").unwrap_err().message.contains("above max value 5"));
    assert!(set("-1").unwrap_err().message.contains("below min value 1"));
    assert_eq!(account.groups["a"].config.desired, 5);
}

#[test]
fn groups_are_filtered_by_tag_and_paged() {
    let query = "MaxRecords=1&Filters.member.1.Name=tag:team&Filters.member.1.Values.member.1=red";
    let first = ask("DescribeAutoScalingGroups", query).unwrap();
    let next = format!("NextToken={}", first["NextToken"].as_str().unwrap());
    let second = ask("DescribeAutoScalingGroups", &format!("{query}&{next}")).unwrap();
    assert_eq!(
        [&first, &second].map(|page| &page["AutoScalingGroups"][0]["AutoScalingGroupName"]),
        ["a", "c"]
    );
    assert!(second["NextToken"].is_null());
    assert_eq!(ask("DescribeTags", &next).unwrap_err().code, "InvalidNextToken");
}

#[test]
fn a_larger_page_allows_more_names() {
    let is_taken = |(count, more)| {
        ask("DescribeAutoScalingGroups", &(names("AutoScalingGroupNames", count) + more)).is_ok()
    };
    let cases = [(50, ""), (51, ""), (100, "MaxRecords=100"), (101, "MaxRecords=100")];
    assert_eq!(cases.map(is_taken), [true, false, true, false]);
}

#[test]
fn bad_requests_get_the_services_own_errors() {
    for (action, rest, code) in [
        ("", "", "MissingAction"),
        ("Nope", "", "InvalidAction"),
        ("DescribeTags", "Version=2016-11-15", "InvalidAction"),
        ("DescribeTags", "MaxRecords=101", "ValidationError"),
        ("DescribeLaunchConfigurations", &names("LaunchConfigurationNames", 51), "ValidationError"),
        ("SetDesiredCapacity", "AutoScalingGroupName=a&DesiredCapacity=x", "ValidationError"),
        ("SetDesiredCapacity", "AutoScalingGroupName=z&DesiredCapacity=1", "ValidationError"),
        ("DescribeImages", "ImageId.1=ami-1", "InvalidAMIID.NotFound"),
        ("DescribeImages", "DryRun=true", "DryRunOperation"),
        ("DescribeInstanceTypes", "InstanceType.1=m0.huge", "InvalidInstanceType"),
        ("DescribeInstanceTypes", "MaxResults=4", "InvalidParameterValue"),
        ("DescribeLaunchTemplateVersions", "", "MissingParameter"),
        (
            "DescribeLaunchTemplateVersions",
            "LaunchTemplateName=a-template&LaunchTemplateVersion.1=2",
            "InvalidLaunchTemplateId.VersionNotFound",
        ),
    ] {
        assert_eq!(ask(action, rest).unwrap_err().code, code, "{action} {rest}");
    }
}

#[test]
fn requirements_narrow_the_catalogue() {
    let query = "ArchitectureType.1=x86_64&VirtualizationType.1=hvm&InstanceRequirements.VCpuCount.Min=3\
        &InstanceRequirements.VCpuCount.Max=4&InstanceRequirements.MemoryMiB.Min=16384\
        &InstanceRequirements.AllowedInstanceType.1=*5*large&InstanceRequirements.ExcludedInstanceType.1=r*";
    let found = |more: &str| {
        let reply =
            ask("GetInstanceTypesFromInstanceRequirements", &format!("{query}{more}")).unwrap();
        reply["instanceTypeSet"]
            .as_array()
            .unwrap()
            .iter()
            .map(|item| item["instanceType"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(found(""), ["m5.xlarge", "g5.xlarge"]);
    assert_eq!(found("&InstanceRequirements.AcceleratorCount.Max=0"), ["m5.xlarge"]);
    assert_eq!(found("&InstanceRequirements.AcceleratorType.1=gpu"), ["g5.xlarge"]);
}

#[test]
fn only_an_instance_in_service_can_be_protected() {
    let mut account = account();
    let instance = Instance::new(1, Hardware::default(), Launch::default(), Duration::ZERO);
    let id = instance.id.clone();
    account.groups.get_mut("a").unwrap().instances.push(instance);
    let protect = |account: &mut Account, group: &str| {
        let rest = format!(
            "AutoScalingGroupName={group}&InstanceIds.member.1={id}&ProtectedFromScaleIn=true"
        );
        perform(account, &request("SetInstanceProtection", &rest))
    };
    assert!(protect(&mut account, "a").unwrap_err().message.contains("not in InService"));
    account.groups.get_mut("a").unwrap().enter(&id, Lifecycle::InService);
    assert!(protect(&mut account, "b").unwrap_err().message.contains("not part of"));
    protect(&mut account, "a").unwrap();
    assert_eq!(account.groups["a"].describe()["Instances"][0]["ProtectedFromScaleIn"], true);
}

#[test]
fn a_mixed_group_lists_its_types_zones_and_share_of_spot_instances() {
    let own_cells = labels([
        ("instance types", "c5.large, m5.large"),
        ("zones", "z-1a, z-1b"),
        ("spot", "75%"),
    ]);
    let (hardware, labels, taints) = Default::default();
    let spec = GroupSpec {
        name: "m".into(),
        size: 0,
        min: 0,
        max: 1,
        hardware,
        labels,
        taints,
        own_cells,
    };
    let mut account = account();
    account.create(columns::group_config(&spec));
    let group = account.groups["m"].describe();
    let policy = &group["MixedInstancesPolicy"];
    assert_eq!(
        policy["LaunchTemplate"]["Overrides"],
        json!([{"InstanceType": "c5.large"}, {"InstanceType": "m5.large"}])
    );
    assert_eq!(policy["InstancesDistribution"]["OnDemandPercentageAboveBaseCapacity"], 25);
    assert_eq!(group["AvailabilityZones"], json!(["z-1a", "z-1b"]));
    assert_eq!(group["TerminationPolicies"], json!(["Default"]));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_request_gets_xml_and_leaves_the_bounds_whole(
        action in select(CALLS.map(|call| call.name).to_vec()),
        parameters in vec((
            select(vec!["DesiredCapacity", "MaxRecords", "MaxResults", "NextToken", "InstanceId", "Filter.1.Name", "LaunchTemplateName"]),
            "-?[0-9]{1,2}|[0-9]{20}|(?s:.{0,8})",
        ), 0..5),
    ) {
        let (mut account, mut body) = (account(), form_urlencoded::Serializer::new(String::new()));
        let request = request(action, &body.append_pair("AutoScalingGroupName", "a").extend_pairs(parameters).finish());
        let (_, xml) = reply(request.service, action, perform(&mut account, &request));
        prop_assert!(quick_xml::de::from_str::<serde::de::IgnoredAny>(&xml).is_ok() && !xml.contains(char::is_control));
        prop_assert!((1..=5).contains(&account.groups["a"].config.desired));
    }
}
