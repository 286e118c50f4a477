@profile:node-scaling @requires:scale-from-zero
Feature: A group with no nodes grows by what its provider says of them

  Background:
    Given node groups:
      | name    | size | min | max | cpu | labels                   | taints               |
      | arm     | 0    | 0   | 3   | 4   | kubernetes.io/arch=arm64 |                      |
      | intel   | 0    | 0   | 3   | 4   | kubernetes.io/arch=amd64 |                      |
      | tainted | 0    | 0   | 3   | 8   |                          | team=data:NoSchedule |
    And the autoscaler is running with:
      | scale-down-unneeded-time | 3m |

  @timer:aws-refresh @id:zero-and-back
  Scenario: A group grows from zero, and returns to it
    When a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
    Then deployment "web" has 2 running pods
    And the node groups have a total size of 2
    When deployment "web" is scaled to 0
    Then the node groups have a total size of 0 within 20 minutes

  @id:zero-architecture
  Scenario: The pod's CPU architecture picks the group
    When a deployment "web" with 1 replica requesting 3 CPU and 1Gi, and this pod spec:
      """
      nodeSelector: {kubernetes.io/arch: amd64}
      """
    Then deployment "web" has 1 running pod in node group "intel"
    And the node groups have a total size of 1
    When a deployment "edge" with 1 replica requesting 1 CPU and 1Gi, and this pod spec:
      """
      nodeSelector: {kubernetes.io/arch: arm64}
      """
    Then deployment "edge" has 1 running pod in node group "arm"
    And the node groups have a total size of 2

  @id:zero-capacity-and-taints
  Scenario: The advertised capacity and taints are heeded
    When a deployment "web" with 1 replica requesting 6 CPU and 1Gi
    Then the node groups have a total size of 0 for the next 3 minutes
    When a deployment "data" with 1 replica requesting 6 CPU and 1Gi, and this pod spec:
      """
      tolerations: [{key: team, value: data}]
      """
    Then deployment "data" has 1 running pod in node group "tainted"
    And the node groups have a total size of 1

  @id:zero-daemonset-overhead
  Scenario: A DaemonSet counts before it has a pod
    Given the objects in "objects/agent.yaml"
    When a deployment "large" with 1 replica requesting 3 CPU and 1Gi
    Then the node groups have a total size of 0 for the next 3 minutes
    When deployment "large" is scaled to 0
    And a deployment "web" with 1 replica requesting 1500m CPU and 1Gi
    Then the node groups have a total size of 1
