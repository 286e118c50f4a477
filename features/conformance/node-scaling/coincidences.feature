@profile:node-scaling
Feature: Two things are due at once

  Each decision here is right by itself. The autoscaler must also count the
  other one, which it has just made or has yet to finish.

  @core @timer:aws-refresh @id:both-directions
  Scenario: One group grows while another shrinks
    Given node groups:
      | name | size | min | max | labels |
      | a    | 3    | 1   | 3   | team=a |
      | b    | 1    | 1   | 3   | team=b |
    And a deployment "web" with 3 replicas requesting 3 CPU and 1Gi, and this pod spec:
      """
      nodeSelector: {team: b}
      """
    When the autoscaler is running with:
      | scale-down-unneeded-time | 1m |
    Then deployment "web" has 3 running pods
    And node group "a" has size 1 within 15 minutes

  @core @timer:aws-refresh @id:both-growth-after-removal
  Scenario: A group that is still losing a node grows once for a new pod
    Given node groups:
      | name | size | min | max |
      | a    | 2    | 1   | 5   |
    And a deployment "web" with 1 replica requesting 3 CPU and 1Gi
    And machines of "a" cannot be deleted
    And new nodes of "a" take 6 minutes to join
    And the autoscaler is running with:
      | scale-down-unneeded-time | 1m |
    And node group "a" has size 1 within 8 minutes
    When deployment "web" is scaled to 2
    Then node group "a" has size 2
    And node group "a" has size 2 for the next 6 minutes
    # Cluster API makes no new Machine until the old one has gone.
    When machines of "a" can be deleted again
    Then deployment "web" has 2 running pods within 7 minutes
    And node group "a" has size 2

  @core @timer:aws-refresh @id:both-pods-gone
  Scenario: A node whose pod has gone before it joins is removed again
    Given node groups:
      | name | size | min | max |
      | a    | 1    | 1   | 3   |
    And new nodes of "a" take 6 minutes to join
    And the autoscaler is running with:
      | scale-down-unneeded-time | 1m |
    And a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
    And node group "a" has size 2
    When deployment "web" is scaled to 1
    Then node group "a" has size 1 within 15 minutes
    And deployment "web" has 1 running pod

  @requires:group-minimum @requires:provision-time @timer:aws-refresh @id:both-lost-at-minimum
  Scenario: An empty node and a machine that never joins do not both go below the minimum
    Given node groups:
      | name | size | min | max |
      | a    | 2    | 2   | 4   |
    And new nodes of "a" never join
    And the autoscaler is running with:
      | max-node-provision-time  | 12m |
      | scale-down-unneeded-time | 11m |
    And a deployment "web" with 3 replicas requesting 3 CPU and 1Gi
    And node group "a" has size 3
    When deployment "web" is scaled to 0
    Then node group "a" has size 2 within 15 minutes
    And node group "a" has size 2 for the next 5 minutes

  @requires:consolidation @id:both-empty-and-underused
  Scenario: The node that a drain counts on is not removed as empty
    Given node groups:
      | name | size | min | max |
      | old  | 1    | 0   | 1   |
    And a deployment "web" with 1 replica requesting 1 CPU and 1Gi
    And node groups:
      | name | size | min | max |
      | new  | 1    | 0   | 1   |
    When the autoscaler is running with:
      | scale-down-unneeded-time | 1m |
    Then the node groups have a total size of 1
    And the node groups have a total size of 1 for the next 5 minutes
    And deployment "web" has 1 running pod

  @requires:consolidation @requires:drain-limits @id:both-drains-at-minimum
  Scenario: Parallel drains and removals share the room above the minimum
    Given node groups:
      | name | size | min | max |
      | a    | 5    | 2   | 5   |
    And a deployment "web" with 3 replicas requesting 1 CPU and 1Gi
    And the pods of deployment "web" take 25 seconds to stop
    And nodes outside any group:
      | name  |
      | spare |
    When the autoscaler is running with:
      | max-drain-parallelism    | 5  |
      | scale-down-unneeded-time | 1m |
    Then node group "a" has size 2 within 10 minutes
    And node group "a" has 0 nodes with the taint "ToBeDeletedByClusterAutoscaler"
    And node group "a" has 2 ready nodes for the next 3 minutes

  @requires:consolidation @requires:drain-limits @id:both-drains-one-budget
  Scenario: Two drains share one budget
    Given node groups:
      | name | size | min | max |
      | a    | 2    | 0   | 2   |
    And a deployment "web" with 2 replicas requesting 1 CPU and 1Gi, and this pod spec:
      """
      containers: [{name: app, ports: [{containerPort: 80, hostPort: 80}], readinessProbe: {tcpSocket: {port: 80}, initialDelaySeconds: 480}}]
      """
    And deployment "web" has 2 ready pods within 9 minutes
    And the objects in "objects/budget.yaml"
    And nodes outside any group:
      | name         |
      | spare-{1..2} |
    When the autoscaler is running with:
      | max-drain-parallelism    | 2  |
      | scale-down-unneeded-time | 1m |
    Then node group "a" has size 1
    And node group "a" has size 0 within 15 minutes, but not before 4 minutes

  @requires:resource-limits @id:both-groups-one-limit-<limit>
  Scenario Outline: Nodes that are on their way count towards a limit, in every group
    Given node groups:
      | name | size | min | max | labels |
      | a    | 1    | 1   | 5   | team=a |
      | b    | 1    | 1   | 5   | team=b |
    And new nodes of "a" take 6 minutes to join
    And new nodes of "b" take 6 minutes to join
    And a deployment "first" with 3 replicas requesting 3 CPU and 1Gi, and this pod spec:
      """
      nodeSelector: {team: a}
      """
    And a deployment "second" with 3 replicas requesting 3 CPU and 1Gi, and this pod spec:
      """
      nodeSelector: {team: b}
      """
    When the autoscaler is running with:
      | <limit>-total | <value> |
    Then the node groups have a total size of 5
    And the node groups have a total size of 5 for the next 7 minutes

    Examples:
      | limit     | value |
      | max-nodes | 6     |
      | cores     | 0:21  |
      | memory    | 0:81  |

  @requires:balancing @requires:resource-limits @id:both-balanced-one-limit
  Scenario: A balanced scale-up keeps within the cluster's limit
    Given node groups:
      | name    | size | min | max | zone |
      | z{1..3} | 1    | 1   | 5   | any  |
    And the autoscaler is running with:
      | balance-similar-node-groups | true |
      | cores-total                 | 0:21 |
    When a deployment "web" with 9 replicas requesting 3 CPU and 1Gi
    Then deployment "web" has 5 running pods
    And the node groups have a total size of 5
    And the node groups have sizes:
      | name    | size      |
      | z{1..3} | at most 2 |

  @requires:balancing @requires:backoff @timer:aws-refresh @id:both-balanced-one-fails
  Scenario: The share of a group that fails goes to its twin
    Given node groups:
      | name | size | min | max | zone |
      | east | 1    | 1   | 5   | e    |
      | west | 1    | 1   | 5   | w    |
    And new nodes of "east" fail to launch
    And the autoscaler is running with:
      | balance-similar-node-groups | true |
    When a deployment "web" with 6 replicas requesting 3 CPU and 1Gi
    Then deployment "web" has 6 running pods within 8 minutes
    And node group "west" has size 5

  @requires:enforce-minimum @timer:aws-refresh @id:both-minimum-and-pods
  Scenario: Nodes that are added for the minimum serve the pending pods too
    Given node groups made of Machines:
      | name | size | min | max |
      | a    | 1    | 3   | 6   |
    And new nodes of "a" take 6 minutes to join
    And a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
    When the autoscaler is running with:
      | enforce-node-group-min-size | true |
    Then node group "a" has 3 ready nodes within 8 minutes
    And node group "a" never has more than 3 nodes
