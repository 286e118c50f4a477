"""boto3 against the mock AWS, and against moto with the same groups.

It runs in the environment that `plimsoll up` exports, with the groups of `tests/cli/clients.rs`.
"""

import logging
import os
import time
import unittest

import boto3
from botocore import UNSIGNED
from botocore.config import Config
from botocore.exceptions import ClientError
from moto.server import ThreadedMotoServer

MOCK = os.environ["AWS_ENDPOINT_URL"]
assert MOCK.startswith("http://127.0.0.1:") and os.environ["AWS_EC2_METADATA_DISABLED"] == "true"
logging.getLogger("werkzeug").disabled = True


def client(service, endpoint=MOCK, attempts=1, signature=None, **keys):
    retries = {"total_max_attempts": attempts, "mode": "standard"}
    config = Config(retries=retries, signature_version=signature)
    return boto3.client(service, endpoint_url=endpoint, config=config, **keys)


def shape(value, path=""):
    """Each field's path with its type."""
    if isinstance(value, dict):
        parts = [shape(v, f"{path}.{k}") for k, v in value.items() if k != "ResponseMetadata"]
    elif isinstance(value, list):
        parts = [shape(item, f"{path}[]") for item in value]
    else:
        parts = []
    return {(path, type(value).__name__)}.union(*parts)


def instances(scaling, group):
    reply = scaling.describe_auto_scaling_groups(AutoScalingGroupNames=[group])
    return reply["AutoScalingGroups"][0]["Instances"]


def until(read):
    """The mock launches instances a moment after it is asked to."""
    deadline = time.monotonic() + 30
    while not (found := read()):
        assert time.monotonic() < deadline
    return found


def furnish(scaling, ec2):
    """Gives moto the mock's groups. Returns their image."""
    image = ec2.describe_images(Filters=[{"Name": "name", "Values": ["ubuntu*"]}])["Images"][0]
    machine = {"ImageId": image["ImageId"], "InstanceType": "m5.xlarge"}
    ec2.create_launch_template(LaunchTemplateName="a-template", LaunchTemplateData=machine)
    scaling.create_launch_configuration(LaunchConfigurationName="b-configuration", **machine)
    template = {"LaunchTemplateName": "a-template", "Version": "$Latest"}
    mixed = {"LaunchTemplateSpecification": template, "Overrides": [{"InstanceType": "m5.xlarge"}]}
    for name, launch in [
        ("a", {"LaunchTemplate": template}),
        ("b", {"LaunchConfigurationName": "b-configuration"}),
        ("c", {"MixedInstancesPolicy": {"LaunchTemplate": mixed}}),
    ]:
        scaling.create_auto_scaling_group(
            AutoScalingGroupName=name,
            MinSize=0,
            MaxSize=3,
            DesiredCapacity=1,
            AvailabilityZones=["us-east-1a"],
            Tags=[{"Key": "team", "Value": "red", "PropagateAtLaunch": False}],
            **launch,
        )
    scaling.put_lifecycle_hook(
        AutoScalingGroupName="a",
        LifecycleHookName="launch",
        LifecycleTransition="autoscaling:EC2_INSTANCE_LAUNCHING",
        HeartbeatTimeout=3600,
        DefaultResult="CONTINUE",
    )
    return image["ImageId"]


def replies(scaling, ec2, image):
    """Of every call that moto answers with more than a stub."""
    return {
        "groups": scaling.describe_auto_scaling_groups(),
        "page": scaling.describe_auto_scaling_groups(MaxRecords=1),
        "instances": scaling.describe_auto_scaling_instances(),
        "configurations": scaling.describe_launch_configurations(),
        "tags": scaling.describe_tags(),
        "hooks": scaling.describe_lifecycle_hooks(AutoScalingGroupName="a"),
        "templates": ec2.describe_launch_template_versions(
            LaunchTemplateName="a-template", Versions=["$Latest"]
        ),
        "images": ec2.describe_images(ImageIds=[image]),
        "types": ec2.describe_instance_types(InstanceTypes=["g4dn.xlarge"]),
        "resize": scaling.set_desired_capacity(AutoScalingGroupName="a", DesiredCapacity=1),
        "terminate": scaling.terminate_instance_in_auto_scaling_group(
            InstanceId=instances(scaling, "a")[0]["InstanceId"], ShouldDecrementDesiredCapacity=True
        ),
    }


# What moto has and the mock has not.
OMITTED = (
    # Ours have no notification target, and are no public images.
    ".hooks.LifecycleHooks[].NotificationTargetARN",
    ".hooks.LifecycleHooks[].RoleARN",
    ".images.Images[].ImageOwnerAlias",
    ".images.Images[].KernelId",
    ".images.Images[].RamdiskId",
    # The termination has only begun.
    ".terminate.Activity.EndTime",
    # The catalogue has only what sizes a node; `test_3_catalogue` compares its values.
    ".types.InstanceTypes[].",
)


class Aws(unittest.TestCase):
    """The tests share the mock, and run in the order of their names."""

    @classmethod
    def setUpClass(cls):
        moto = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
        moto.start()
        cls.addClassCleanup(moto.stop)
        endpoint = f"http://127.0.0.1:{moto.get_host_and_port()[1]}"
        cls.moto = client("autoscaling", endpoint), client("ec2", endpoint)
        cls.scaling, cls.ec2 = client("autoscaling"), client("ec2")

    def refusal(self, call, **parameters):
        with self.assertRaises(ClientError) as caught:
            call(**parameters)
        reply = caught.exception.response
        return reply["ResponseMetadata"]["HTTPStatusCode"], reply["Error"]["Code"]

    def test_1_throttling_is_known_for_what_it_is(self):
        self.assertEqual(self.refusal(self.scaling.describe_tags), (400, "Throttling"))
        self.assertEqual(self.refusal(self.ec2.describe_images), (503, "RequestLimitExceeded"))
        retried = client("autoscaling", attempts=2).describe_tags()
        self.assertEqual(retried["ResponseMetadata"]["RetryAttempts"], 1)

    def test_2_replies_have_motos_shape(self):
        image = self.ec2.describe_images()["Images"][0]["ImageId"]
        ours = shape(replies(self.scaling, self.ec2, image))
        motos = shape(replies(*self.moto, furnish(*self.moto)))
        self.assertEqual(ours - motos, set())
        self.assertEqual({path for path, _ in motos - ours if not path.startswith(OMITTED)}, set())

    def test_3_catalogue(self):
        def sizes(kinds):
            return {
                kind["InstanceType"]: (
                    kind["VCpuInfo"]["DefaultVCpus"],
                    kind["VCpuInfo"]["DefaultCores"],
                    kind["MemoryInfo"],
                    kind["BurstablePerformanceSupported"],
                    kind["ProcessorInfo"]["SupportedArchitectures"][-1],
                    [
                        (gpu["Name"], gpu["Count"])
                        for gpu in kind.get("GpuInfo", {}).get("Gpus", [])
                    ],
                )
                for kind in kinds
            }

        pages = list(self.ec2.get_paginator("describe_instance_types").paginate())
        self.assertEqual(len(pages), 2)
        for page in pages:
            ours = sizes(page["InstanceTypes"])
            motos = self.moto[1].describe_instance_types(InstanceTypes=list(ours))
            self.assertEqual(ours, sizes(motos["InstanceTypes"]))

    def test_4_filters_and_pages(self):
        pages = self.scaling.get_paginator("describe_auto_scaling_groups").paginate(
            Filters=[{"Name": "tag:team", "Values": ["red"]}], PaginationConfig={"PageSize": 1}
        )
        names = [[group["AutoScalingGroupName"] for group in p["AutoScalingGroups"]] for p in pages]
        self.assertEqual(names, [["a"], ["b"]])
        found = self.ec2.get_instance_types_from_instance_requirements(
            ArchitectureTypes=["arm64"],
            VirtualizationTypes=["hvm"],
            InstanceRequirements={"VCpuCount": {"Min": 1, "Max": 2}, "MemoryMiB": {"Min": 9000}},
        )
        self.assertEqual(found["InstanceTypes"], [{"InstanceType": "r7g.large"}])

    def test_5_a_failed_launch_is_an_activity(self):
        self.scaling.set_desired_capacity(AutoScalingGroupName="c", DesiredCapacity=2)

        def failures():
            reply = self.scaling.describe_scaling_activities(AutoScalingGroupName="c", MaxRecords=1)
            return [one for one in reply["Activities"] if one["StatusCode"] == "Failed"]

        self.assertIn("sufficient m5.xlarge capacity", until(failures)[0]["StatusMessage"])

    def test_6_a_client_completes_a_hook(self):
        def in_state(state):
            found = instances(self.scaling, "a")
            return [one["InstanceId"] for one in found if one["LifecycleState"] == state]

        self.scaling.set_desired_capacity(AutoScalingGroupName="a", DesiredCapacity=1)
        [waiting] = until(lambda: in_state("Pending:Wait"))
        action = {"AutoScalingGroupName": "a", "LifecycleHookName": "launch", "InstanceId": waiting}
        self.scaling.record_lifecycle_action_heartbeat(**action)
        self.scaling.complete_lifecycle_action(LifecycleActionResult="CONTINUE", **action)
        self.assertIn(waiting, in_state("Pending:Proceed") + in_state("InService"))
        again = self.refusal(self.scaling.record_lifecycle_action_heartbeat, **action)
        self.assertEqual(again, (400, "ValidationError"))

    def test_7_bad_requests(self):
        scaling, invalid = self.scaling, (400, "ValidationError")
        last = {"InstanceId": instances(scaling, "b")[0]["InstanceId"]}
        for call, parameters, expected in [
            (
                scaling.set_desired_capacity,
                {"AutoScalingGroupName": "b", "DesiredCapacity": 4},
                invalid,
            ),
            (
                scaling.set_desired_capacity,
                {"AutoScalingGroupName": "b", "DesiredCapacity": 2, "HonorCooldown": True},
                (400, "ScalingActivityInProgress"),
            ),
            (
                scaling.terminate_instance_in_auto_scaling_group,
                {"ShouldDecrementDesiredCapacity": True, **last},
                invalid,
            ),
            (scaling.describe_auto_scaling_groups, {"AutoScalingGroupNames": ["a"] * 51}, invalid),
            (scaling.describe_auto_scaling_groups, {"NextToken": "x"}, (400, "InvalidNextToken")),
            (
                scaling.set_instance_protection,
                {"AutoScalingGroupName": "b", "InstanceIds": ["i-0"], "ProtectedFromScaleIn": True},
                invalid,
            ),
            (scaling.describe_policies, {}, (400, "InvalidAction")),
            (self.ec2.describe_vpcs, {}, (400, "InvalidAction")),
            (
                client("eks").describe_nodegroup,
                {"clusterName": "c", "nodegroupName": "a"},
                (404, "ResourceNotFoundException"),
            ),
        ]:
            self.assertEqual(self.refusal(call, **parameters), expected, parameters)

    def test_8_signatures(self):
        key = os.environ["AWS_ACCESS_KEY_ID"]
        for options, code in [
            ({"signature": UNSIGNED}, "MissingAuthenticationToken"),
            ({"aws_access_key_id": "other", "aws_secret_access_key": "x"}, "InvalidClientTokenId"),
            ({"aws_access_key_id": key, "aws_secret_access_key": "x"}, "SignatureDoesNotMatch"),
        ]:
            self.assertEqual(
                self.refusal(client("autoscaling", **options).describe_tags), (403, code)
            )
            self.assertEqual(
                self.refusal(client("ec2", **options).describe_images), (401, "AuthFailure")
            )


unittest.main()
