@aws
Feature: Scaling auto scaling groups, when AWS fails or takes its time

  An autoscaler sees AWS only through its API. It must read that to the end,
  stand its errors, and never have AWS end an instance that is in use.

  Rule: Groups are found, and their nodes foreseen

    Scenario: Only a group with the discovery tag is scaled
      Given AWS auto scaling groups:
        | name    | size | min | max | tags                                   |
        | foreign | 1    | 1   | 3   | team=other                             |
        | ours    | 1    | 1   | 2   | k8s.io/cluster-autoscaler/enabled=true |
      And the autoscaler is running
      When a deployment "web" with 4 replicas requesting 3 CPU and 1Gi
      Then deployment "web" has 3 running pods
      And AWS has received 1 SetDesiredCapacity call for "ours" with a desired capacity of 2
      And AWS has received no SetDesiredCapacity call for "foreign"

    Scenario: A group that a flag names is scaled within that flag's bounds
      Given AWS auto scaling groups:
        | name  | size | min | max | tags       |
        | named | 1    | 1   | 5   | team=other |
      And the autoscaler is running with:
        | nodes | 1:2:named |
      When a deployment "web" with 4 replicas requesting 3 CPU and 1Gi
      Then deployment "web" has 2 running pods
      And node group "named" has size 2

    @requires:scale-from-zero
    Scenario Outline: With no template tags, an empty group's nodes are known from its <launch>
      Given AWS auto scaling groups:
        | name  | size | min | max | instance type | cpu | memory | launch   | tags                                   |
        | small | 0    | 0   | 3   | m5.xlarge     | 4   | 16Gi   | <launch> | k8s.io/cluster-autoscaler/enabled=true |
        | large | 0    | 0   | 3   | m5.4xlarge    | 16  | 64Gi   | <launch> | k8s.io/cluster-autoscaler/enabled=true |
      And the autoscaler is running
      When a deployment "web" with 3 replicas requesting 6 CPU and 1Gi
      Then deployment "web" has 3 running pods
      And the node groups have sizes:
        | name  | size |
        | small | 0    |
        | large | 2    |

      Examples:
        | launch        |
        | template      |
        | configuration |
        | mixed types   |
        | requirements  |

    @requires:scale-from-zero
    Scenario: A template tag overrules the instance type
      Given AWS auto scaling groups:
        | name     | size | min | max | instance type | cpu |
        | reserved | 0    | 0   | 5   | m5.4xlarge    | 7   |
      And the autoscaler is running
      When a deployment "web" with 3 replicas requesting 5 CPU and 1Gi
      Then AWS has received 1 SetDesiredCapacity call with a desired capacity of 3
      And deployment "web" has 3 running pods
      And AWS has received 1 SetDesiredCapacity call

  @requires:backoff
  Rule: A group that has no capacity is left for another

    Background:
      Given AWS auto scaling groups:
        | name  | size | min | max | cpu |
        | small | 1    | 1   | 5   | 4   |
        | large | 1    | 1   | 5   | 5   |
      And a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
      And the autoscaler is running with:
        | expander                | least-waste |
        | max-node-provision-time | 30m         |

    Scenario: None of its instances can be launched
      Given AWS has no capacity for "small"
      When deployment "web" is scaled to 3
      Then AWS has received at least 1 SetDesiredCapacity call for "small" with a desired capacity of 2
      And deployment "web" has 2 running pods in node group "large" within 10 minutes
      And node group "small" has size 1

    Scenario: Those that were launched are kept
      Given AWS has capacity for only 1 more instance of "small"
      When deployment "web" is scaled to 5
      Then deployment "web" has 5 running pods within 10 minutes
      And the node groups have sizes:
        | name  | size |
        | small | 2    |
        | large | 3    |
      And no machine of "small" has been deleted

    Scenario: AWS refuses to raise its size
      Given AWS fails the next 1 SetDesiredCapacity call with ValidationError
      When deployment "web" is scaled to 3
      Then AWS has refused 1 SetDesiredCapacity call for "small"
      And deployment "web" has 2 running pods in node group "large"
      And node group "small" has size 1

  Rule: Errors and throttling delay a scale-up, and do not spoil it

    Background:
      Given AWS auto scaling groups:
        | name | size | min | max |
        | a    | 1    | 1   | 5   |
      And a deployment "web" with 1 replica requesting 3 CPU and 1Gi
      And the autoscaler is running

    Scenario: A throttled request is repeated
      Given AWS throttles the next 2 SetDesiredCapacity calls
      When deployment "web" is scaled to 2
      Then deployment "web" has 2 running pods within 3 minutes
      And AWS has refused 2 SetDesiredCapacity calls
      And node group "a" has size 2

    Scenario: So is one that meets a passing fault
      Given AWS fails the next 2 SetDesiredCapacity calls with ServiceUnavailable
      When deployment "web" is scaled to 2
      Then deployment "web" has 2 running pods within 3 minutes
      And AWS has refused 2 SetDesiredCapacity calls
      And node group "a" has size 2

    Scenario: While the groups cannot be read nothing is removed, and afterwards they are scaled
      Given AWS throttles every DescribeAutoScalingGroups call
      And AWS has refused at least 1 DescribeAutoScalingGroups call
      When deployment "web" is scaled to 2
      And 2 minutes pass
      And AWS answers DescribeAutoScalingGroups calls again
      Then deployment "web" has 2 running pods
      And node group "a" has size 2
      And AWS has received no TerminateInstanceInAutoScalingGroup call

    @requires:backoff
    Scenario: A request that is denied is not made again in every loop
      Given AWS fails every SetDesiredCapacity call with AccessDenied
      When deployment "web" is scaled to 2
      Then AWS has refused 1 SetDesiredCapacity call
      When 3 minutes pass
      Then AWS has received 1 SetDesiredCapacity call
      When AWS answers SetDesiredCapacity calls again
      Then deployment "web" has 2 running pods

  Rule: Instances that come late, or go by themselves

    Background:
      Given AWS auto scaling groups:
        | name | size | min | max |
        | a    | 1    | 1   | 5   |
      And a deployment "web" with 1 replica requesting 3 CPU and 1Gi
      And the autoscaler is running with:
        | max-node-provision-time | 8m |

    Scenario: An instance that waits for a hook is on its way
      Given a launch hook on "a" that continues after 4 minutes
      When deployment "web" is scaled to 2
      Then node group "a" has 1 instance in state Pending:Wait
      And deployment "web" has 2 running pods
      And AWS has received 1 SetDesiredCapacity call
      And no machine of "a" has been deleted

    Scenario: An instance that stays Pending is terminated by name
      Given instances of "a" are held in state Pending
      When deployment "web" is scaled to 2
      Then no machine of "a" has been deleted for the next 6 minutes
      And 1 machine of "a" has been deleted within 6 minutes
      And AWS has received 1 TerminateInstanceInAutoScalingGroup call for "a"
      And deployment "web" has 1 running pod

    Scenario: AWS replaces an instance that vanishes, so no other is asked for
      When an instance of "a" vanishes
      Then there is a "FailedScheduling" event for deployment "web"
      And deployment "web" has 1 running pod
      And node group "a" has 1 ready node
      And AWS has received no SetDesiredCapacity call

  Rule: Scale-down

    Background:
      Given AWS auto scaling groups:
        | name | size | min | max |
        | a    | 2    | 0   | 5   |
      And a deployment "web" with 1 replica requesting 3 CPU and 1Gi

    Scenario: An instance that a hook holds is terminated once
      Given a termination hook on "a" that continues after 5 minutes
      When the autoscaler is running with:
        | scale-down-unneeded-time | 1m |
      Then node group "a" has 1 instance in state Terminating:Wait
      And node group "a" has 1 ready node within 7 minutes
      And node group "a" has size 1
      And AWS has received 1 TerminateInstanceInAutoScalingGroup call

    Scenario: An instance that cannot be terminated is tried again later
      Given AWS fails every TerminateInstanceInAutoScalingGroup call with AccessDenied
      When the autoscaler is running with:
        | scale-down-unneeded-time | 1m |
      Then AWS has refused at least 1 TerminateInstanceInAutoScalingGroup call
      And node group "a" has size 2
      When AWS answers TerminateInstanceInAutoScalingGroup calls again
      Then node group "a" has size 1 within 8 minutes
      And deployment "web" has 1 running pod

  Rule: Groups are not uniform, and instances are lost

    @requires:balancing
    Scenario: Groups that differ only in their zone share a scale-up
      Given AWS auto scaling groups:
        | name | size | min | max | zone       |
        | a    | 1    | 1   | 5   | us-east-1a |
        | b    | 1    | 1   | 5   | us-east-1b |
      And the autoscaler is running with:
        | balance-similar-node-groups | true |
      When a deployment "web" with 6 replicas requesting 3 CPU and 1Gi
      Then the node groups have sizes:
        | name | size |
        | a    | 3    |
        | b    | 3    |
      And deployment "web" has 6 running pods

    @requires:scale-from-zero @timer:aws-refresh
    Scenario: A group of mixed types in two zones grows from zero, and returns to it
      Given AWS auto scaling groups:
        | name | size | min | max | instance types       | zones                  | tags                                   |
        | a    | 0    | 0   | 5   | m5.xlarge, r5.xlarge | us-east-1a, us-east-1b | k8s.io/cluster-autoscaler/enabled=true |
      And the autoscaler is running with:
        | scale-down-unneeded-time | 1m |
      When a deployment "web" with 3 replicas requesting 3 CPU and 1Gi
      Then deployment "web" has 3 running pods
      When deployment "web" is scaled to 0
      Then node group "a" has size 0 within 15 minutes
      And node group "a" never has more than 3 nodes

    @requires:backoff @timer:aws-refresh
    Scenario: Another group takes the pod of a spot instance that AWS cannot replace
      Given AWS auto scaling groups:
        | name  | size | min | max | spot |
        | cheap | 2    | 0   | 2   | 100% |
        | dear  | 1    | 1   | 3   |      |
      And a deployment "web" with 3 replicas requesting 3 CPU and 1Gi
      And AWS has no capacity for "cheap"
      And the autoscaler is running
      When 1 spot instance of "cheap" is interrupted
      Then deployment "web" has 2 running pods in node group "dear" within 25 minutes

    Scenario: The instance that goes is the empty one, whichever AWS would pick
      Given AWS auto scaling groups:
        | name | size | min | max | termination policies |
        | a    | 4    | 1   | 4   | NewestInstance       |
      And a deployment "web" with 3 replicas requesting 3 CPU and 1Gi
      When the autoscaler is running with:
        | scale-down-unneeded-time | 1m |
      Then node group "a" has 3 ready nodes
      And deployment "web" has 3 running pods for the next 2 minutes
      And AWS has received no SetDesiredCapacity call
