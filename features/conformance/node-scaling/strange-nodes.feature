@profile:node-scaling
Feature: Nodes that belong to no group count, and are left alone

  A cluster has such nodes: a virtual kubelet, a server that was joined by hand,
  or a machine of another cloud.

  @core @id:stranger-<sort>
  Scenario Outline: The groups grow and shrink beside one, and it stays
    Given nodes outside any group:
      | name     | provider id | cpu |
      | stranger | <id>        | 1   |
    And node groups:
      | name | size | min | max |
      | a    | 2    | 1   | 3   |
    And the autoscaler is running with:
      | scale-down-unneeded-time | 1m |
    Then node group "a" has size 1
    When a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
    Then deployment "web" has 2 running pods
    And Node "stranger" matches:
      """
      spec: {taints: null, unschedulable: null}
      """

    Examples:
      | sort         | id                                                        |
      | no-id        |                                                           |
      | other-cloud  | gce://project/zone-a/stranger                             |
      | aws-instance | aws:///us-east-1a/i-0123456789abcdef0                     |
      | fargate      | aws:///us-east-1a/0a1b2c/fargate-ip-10-1-2-3.ec2.internal |
      | odd-id       | stranger                                                  |

  @core @id:stranger-dead
  Scenario: The pod of a dead one gets a node in a group
    Given nodes outside any group:
      | name     |
      | stranger |
    And a deployment "web" with 1 replica requesting 3 CPU and 1Gi
    And node groups:
      | name | size | min | max |
      | a    | 1    | 1   | 3   |
    And a deployment "filler" with 1 replica requesting 3 CPU and 1Gi
    And the autoscaler is running
    When Node "stranger" dies
    Then deployment "web" has 1 running pod in node group "a" within 9 minutes
    And node group "a" has size 2
    And Node "stranger" exists

  @requires:consolidation @id:stranger-no-room-<sort>
  Scenario Outline: No pod is drained on to one that cannot take it
    Given node groups:
      | name | size | min | max |
      | old  | 1    | 0   | 1   |
    And a deployment "web" with 1 replica requesting 1 CPU and 1Gi
    And nodes outside any group:
      | name     |
      | stranger |
    And Node "stranger" is patched with:
      """
      spec: <spec>
      """
    And the autoscaler is running with:
      | scale-down-unneeded-time | 1m |
    Then deployment "web" has 1 running pod in node group "old" for the next 3 minutes
    When Node "stranger" is patched with:
      """
      spec: {unschedulable: null, taints: null}
      """
    Then node group "old" has size 0 within 8 minutes

    Examples:
      | sort        | spec                                        |
      | cordoned    | {unschedulable: true}                       |
      | no-schedule | {taints: [{key: team, effect: NoSchedule}]} |
      | no-execute  | {taints: [{key: team, effect: NoExecute}]}  |

  @requires:resource-limits @id:stranger-limit-<limit>
  Scenario Outline: It counts towards the cluster's limits
    Given nodes outside any group:
      | name     | taints          |
      | stranger | team:NoSchedule |
    And node groups:
      | name | size | min | max |
      | a    | 1    | 1   | 5   |
    And the autoscaler is running with:
      | <limit>-total | <value> |
    When a deployment "web" with 5 replicas requesting 3 CPU and 1Gi
    Then node group "a" has 2 ready nodes
    And node group "a" never has more than 2 nodes

    Examples:
      | limit     | value |
      | max-nodes | 4     |
      | cores     | 0:13  |
