Feature: Each oracle fails when it is false

  The test runs these with two faults, template-taints-ignored and balancing-ignores-quotas. The
  oracles that no built-in component can break have unit tests on made-up records.

  Background:
    Given node groups:
      | name | size | min | max |
      | a    | 2    | 1   | 5   |

  Scenario: a pod that waits
    Given the autoscaler is running with:
      | new-pod-scale-up-delay | 1h |
    When a deployment "web" with 3 replicas requesting 3 CPU and 1Gi
    Then every pod that fits a group other than "a" gets a node within 2 minutes
    # ends here: still waited, and the scheduler put it on a node like those of "a"
    And every pod that fits a group gets a node within 2 minutes

  Scenario: a pod that fits nowhere leaves no node behind
    Given the autoscaler is running
    When a deployment "web" with 1 replica requesting 5 CPU and 1Gi
    Then every pod that fits a group gets a node within 2 minutes
    # ends here: does not exist
    And Node "plimsoll-probe" exists

  Scenario: an empty node
    Given the autoscaler is running with:
      | scale-down-enabled | false |
    # ends here: seen: +empty nodes: a-
    Then every empty node goes within 15 minutes

  Scenario: a machine with no node
    Given new nodes of "a" never join
    And the autoscaler is running
    When a deployment "web" with 3 replicas requesting 3 CPU and 1Gi
    And 1 minute passes
    # ends here: "a" with size 3 and nodes 2
    Then every machine has a node

  Scenario: a soft taint
    Given the autoscaler is running
    # ends here: DeletionCandidateOfClusterAutoscaler
    Then no node is left tainted for the next 2 minutes

  Scenario: a late change of size
    Given the autoscaler is running
    # ends here: "a" has size 1
    Then the sizes settle within 5 minutes, and hold for 15 minutes

  Scenario: a node that no pod can use
    Given node groups:
      | name | size | min | max | cpu | taints                     |
      | b    | 0    | 0   | 1   | 8   | dedicated=batch:NoSchedule |
    And the autoscaler is running
    When a deployment "web" with 1 replica requesting 5 CPU and 1Gi
    And 10 minutes pass
    # ends here: node b-\S+ was bought for pods that still waited
    Then no node has been bought in vain

  Scenario: a quota that is exceeded
    Given node groups:
      | name | size | min | max | zone       |
      | b    | 1    | 1   | 5   | us-east-1b |
    And the objects in "../../features/bugs/objects/capacity-quota-kind.yaml"
    And this object:
      """
      apiVersion: autoscaling.x-k8s.io/v1alpha1
      kind: CapacityQuota
      metadata: {name: zone}
      spec:
        selector: {matchLabels: {topology.kubernetes.io/zone: us-east-1b}}
        limits: {resources: {nodes: "2"}}
      """
    And the autoscaler is running with:
      | balance-similar-node-groups | true |
      | capacity-quotas-enabled     | true |
    When a deployment "web" with 7 replicas requesting 3 CPU and 1Gi
    And 1 minute passes
    # ends here: makes 3 of nodes under CapacityQuota "zone"
    Then no limit has been exceeded

  Scenario: one group that takes all the growth
    Given node groups:
      | name | size | min | max |
      | b    | 2    | 1   | 5   |
    And the autoscaler is running
    When a deployment "web" with 6 replicas requesting 3 CPU and 1Gi
    And 1 minute passes
    # ends here: grew to 4, while "[ab]" had 2
    Then node groups "a" and "b" have grown evenly

  Scenario: a disruption that meets no call
    Given the autoscaler is running
    And the API server refuses the next eviction of the autoscaler
    # ends here: seen: +none
    Then 1 call of the autoscaler has been disrupted
