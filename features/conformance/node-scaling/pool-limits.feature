@profile:node-scaling @requires:pool-limits
Feature: A pool grows no further than its limits on resources

  Background:
    Given node pools:
      | name | size | min | max | cpu | memory | gpu |
      | a    | 1    | 0   | 9   | 4   | 16Gi   | 2   |

  @id:pool-limit-<name>
  Scenario Outline: A burst of pods gets the nodes that fit within a limit
    Given NodePool "a" is patched with:
      """
      spec: {limits: {<limit>}}
      """
    And the autoscaler is running
    When a deployment "web" with 5 replicas requesting 3 CPU and 1Gi
    Then deployment "web" has 3 running pods
    And node group "a" has size 3 for the next 1 minute
    And node group "a" never has more than 3 nodes

    Examples:
      | name   | limit               |
      | cpu    | cpu: "14"           |
      | memory | memory: 60Gi        |
      | gpus   | nvidia.com/gpu: "6" |

  @id:pool-limit-other-pool
  Scenario: The pods that the preferred pool has no more room for go to another
    Given NodePool "a" is patched with:
      """
      spec: {weight: 10, limits: {cpu: "10"}}
      """
    And node pools:
      | name | size | min | max |
      | b    | 0    | 0   | 9   |
    And the autoscaler is running
    When a deployment "web" with 4 replicas requesting 3 CPU and 1Gi
    Then deployment "web" has 4 running pods
    And the node groups have sizes:
      | name | size |
      | a    | 2    |
      | b    | 2    |
