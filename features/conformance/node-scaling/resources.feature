@profile:node-scaling
Feature: A node offers what is allocatable, of every resource

  A kubelet keeps part of its node's capacity from pods, and a pod can run short
  of more than CPU and memory.

  @core @id:resource-group-<resource>
  Scenario Outline: The group grows that has the resource
    Given node groups:
      | name  | size | min | max | resources |
      | plain | 1    | 1   | 3   |           |
      | rich  | 1    | 1   | 3   | <node>    |
    And the autoscaler is running
    When a deployment "web" with 3 replicas requesting 100m CPU and 1Gi, and this pod spec:
      """
      containers: [{name: app, resources: {limits: {<pod>}}}]
      """
    Then deployment "web" has 3 running pods in node group "rich"
    And the node groups have a total size of 4

    Examples:
      | resource   | node                    | pod                      |
      | disk       | ephemeral-storage=200Gi | ephemeral-storage: 150Gi |
      | huge-pages | hugepages-2Mi=1Gi       | hugepages-2Mi: 1Gi       |
      | extended   | example.com/dongle=1    | example.com/dongle: 1    |

  @requires:consolidation @id:resource-drain-<resource>
  Scenario Outline: A node stays until another has the resource
    Given node groups:
      | name  | size | min | max | resources |
      | old   | 1    | 0   | 1   | <node>    |
      | plain | 1    | 1   | 1   |           |
    And a deployment "web" with 1 replica requesting 100m CPU and 1Gi, and this pod spec:
      """
      containers: [{name: app, resources: {limits: {<pod>}}}]
      """
    And the autoscaler is running with:
      | scale-down-unneeded-time | 1m |
    Then deployment "web" has 1 running pod in node group "old" for the next 3 minutes
    When nodes outside any group:
      | name  | resources |
      | spare | <node>    |
    Then node group "old" has size 0 within 8 minutes

    Examples:
      | resource   | node                    | pod                      |
      | disk       | ephemeral-storage=200Gi | ephemeral-storage: 150Gi |
      | huge-pages | hugepages-2Mi=1Gi       | hugepages-2Mi: 1Gi       |
      | extended   | example.com/dongle=1    | example.com/dongle: 1    |

  @requires:scale-from-zero @id:zero-disk
  Scenario: A group grows from zero for a pod that asks for disk
    Given node groups:
      | name | size | min | max |
      | a    | 0    | 0   | 3   |
    And the autoscaler is running
    When a deployment "web" with 2 replicas requesting 100m CPU and 1Gi, and this pod spec:
      """
      containers: [{name: app, resources: {requests: {ephemeral-storage: 60Gi}}}]
      """
    Then deployment "web" has 2 running pods
    And node group "a" has size 2

  @core @id:allocatable-<resource>
  Scenario Outline: Pods get as many nodes as the allocatable asks for
    Given node groups:
      | name | size | min | max | reserved   |
      | a    | 1    | 1   | 5   | <reserved> |
    And new nodes of "a" take 10 minutes to join
    And the autoscaler is running
    When a deployment "web" with 3 replicas requesting 2 CPU and 8Gi
    Then node group "a" has size 3 within 2 minutes
    And deployment "web" has 3 running pods within 11 minutes

    Examples:
      | resource | reserved     |
      | cpu      | cpu=1m       |
      | memory   | memory=100Mi |
      | pods     | pods=109     |

  @requires:consolidation @requires:utilization-thresholds @id:allocatable-utilization
  Scenario: Utilisation is a share of the allocatable
    Given node groups:
      | name | size | min | max | reserved |
      | old  | 1    | 0   | 1   | cpu=1    |
    And a deployment "web" with 2 replicas requesting 900m CPU and 1Gi
    And nodes outside any group:
      | name  |
      | spare |
    And the autoscaler is running with:
      | scale-down-unneeded-time | 1m |
    Then deployment "web" has 2 running pods in node group "old" for the next 3 minutes
    When deployment "web" is scaled to 1
    Then node group "old" has size 0 within 8 minutes

  @requires:resource-limits @id:allocatable-limit
  Scenario: A limit on cores counts the capacity
    Given node groups:
      | name | size | min | max | reserved |
      | a    | 1    | 1   | 5   | cpu=2    |
    And the autoscaler is running with:
      | cores-total | 0:11 |
    When a deployment "web" with 5 replicas requesting 2 CPU and 1Gi
    Then node group "a" has 2 ready nodes
    And node group "a" never has more than 2 nodes
