@profile:node-scaling @requires:devices
Feature: Pods get the devices that they claim

  With dynamic resource allocation, a node's devices are not in its allocatable.
  A driver publishes them, often some time after the node is ready.

  Background:
    Given node groups:
      | name | size | min | max | devices           | labels      |
      | cpu  | 1    | 1   | 5   |                   |             |
      | gpu  | 1    | 0   | 5   | gpu.example.com=3 | devices=yes |
    And the objects in "objects/devices.yaml"

  @id:device-growth-<request>
  Scenario Outline: The group with devices grows by as many nodes as the claims need
    Given this object:
      """
      apiVersion: resource.k8s.io/v1
      kind: ResourceClaimTemplate
      metadata: {name: one-pod}
      spec: {spec: {devices: {requests: [{name: gpu, <spec>}]}}}
      """
    And the autoscaler is running with:
      | enable-dynamic-resource-allocation | true |
    When a deployment "web" with <pods> replicas requesting 100m CPU and 1Gi, and this pod spec:
      """
      resourceClaims: [{name: gpu, resourceClaimTemplateName: one-pod}]
      """
    Then deployment "web" has <pods> running pods
    And node group "gpu" never has more than 3 nodes
    And node group "cpu" never has more than 1 node

    Examples:
      | request  | pods | spec                                                                                                                             |
      | one      | 7    | exactly: {deviceClassName: gpu.example.com}                                                                                      |
      | two      | 3    | exactly: {deviceClassName: gpu.example.com, count: 2}                                                                            |
      | all      | 3    | exactly: {deviceClassName: gpu.example.com, allocationMode: All}                                                                 |
      | selected | 3    | exactly: {deviceClassName: gpu.example.com, selectors: [{cel: {expression: "device.attributes['gpu.example.com'].index == 0"}}]} |
      | fallback | 3    | firstAvailable: [{name: a, deviceClassName: gpu.example.com, count: 4}, {name: b, deviceClassName: gpu.example.com, count: 2}]   |

  @id:device-no-help-<reason>
  Scenario Outline: No node helps a pod whose claim cannot be met, and others are served
    Given this object:
      """
      apiVersion: resource.k8s.io/v1
      kind: ResourceClaimTemplate
      metadata: {name: too-many}
      spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.example.com, count: 4}}]}}}
      """
    And a deployment "web" with 2 replicas requesting 3 CPU and 1Gi, and this pod spec:
      """
      resourceClaims: [{name: gpu, <claim>}]
      """
    And the autoscaler is running with:
      | enable-dynamic-resource-allocation | true |
    Then the node groups have a total size of 2 for the next 3 minutes
    When deployment "train" is scaled to 4
    Then deployment "train" has 4 running pods
    And the node groups have a total size of 3

    Examples:
      | reason         | claim                               |
      | too-many       | resourceClaimTemplateName: too-many |
      | on-a-full-node | resourceClaimName: shared           |
      | no-claim       | resourceClaimName: absent           |
      | no-template    | resourceClaimTemplateName: absent   |

  @id:device-late
  Scenario: A node whose devices are late is waited for
    Given new nodes of "gpu" offer their devices 6 minutes after they are ready
    And the autoscaler is running with:
      | enable-dynamic-resource-allocation | true |
      | scale-down-unneeded-time           | 1m   |
    When deployment "train" is scaled to 4
    Then deployment "train" has 4 running pods within 9 minutes
    And node group "gpu" never has more than 2 nodes

  @id:device-upcoming
  Scenario: A later pod takes a device that is left on a coming node
    Given new nodes of "gpu" take 10 minutes to join
    And the autoscaler is running with:
      | enable-dynamic-resource-allocation | true |
    And deployment "train" is scaled to 4
    And node group "gpu" has size 2
    When deployment "train" is scaled to 6
    Then deployment "train" has 6 running pods within 11 minutes
    And node group "gpu" never has more than 2 nodes

  @requires:scale-from-zero @timer:aws-refresh @id:device-back-from-zero
  Scenario: A group that has had devices grows for them from zero
    Given the autoscaler is running with:
      | enable-dynamic-resource-allocation | true |
      | scale-down-unneeded-time           | 2m   |
    And node group "gpu" has 0 ready nodes
    When deployment "train" is scaled to 4
    Then deployment "train" has 4 running pods
    And node group "gpu" has size 2

  @timer:aws-refresh @id:device-daemon-set
  Scenario: A DaemonSet takes its device on each new node, and keeps none
    Given the objects in "objects/device-agent.yaml"
    And DaemonSet "agent" has 1 running pod
    And new nodes of "gpu" take 6 minutes to join
    And the autoscaler is running with:
      | enable-dynamic-resource-allocation | true |
      | scale-down-unneeded-time           | 1m   |
    When deployment "train" is scaled to 5
    Then node group "gpu" has size 3 within 1 minute
    And deployment "train" has 5 running pods within 7 minutes
    When deployment "train" is scaled to 0
    Then node group "gpu" has size 0 within 15 minutes

  @requires:consolidation @id:device-drain-<claim>
  Scenario Outline: A node stays until another has a device for its pods
    Given a deployment "web" with <pods> replicas requesting 100m CPU and 1Gi, and this pod spec:
      """
      resourceClaims: [{name: gpu, <source>}]
      """
    And deployment "web" has <pods> running pods
    And the autoscaler is running with:
      | enable-dynamic-resource-allocation | true |
      | scale-down-unneeded-time           | 1m   |
    Then deployment "web" has <pods> running pods in node group "gpu" for the next 3 minutes
    When nodes outside any group:
      | name  | devices           |
      | spare | gpu.example.com=1 |
    Then node group "gpu" has size 0 within 8 minutes
    And deployment "web" has <pods> running pods

    Examples:
      | claim  | pods | source                         |
      | own    | 1    | resourceClaimTemplateName: one |
      | shared | 2    | resourceClaimName: shared      |

  @requires:consolidation @requires:utilization-thresholds @id:device-utilization
  Scenario: A node with devices is judged by them, and not by its CPU
    Given deployment "train" is scaled to 2
    And deployment "train" has 2 running pods
    And a deployment "feed" with 1 replica requesting 3 CPU and 1Gi, and this pod spec:
      """
      nodeSelector: {devices: "yes"}
      """
    And nodes outside any group:
      | name  | devices           | labels      |
      | spare | gpu.example.com=3 | devices=yes |
    And the autoscaler is running with:
      | enable-dynamic-resource-allocation | true |
      | scale-down-unneeded-time           | 1m   |
    Then deployment "train" has 2 running pods in node group "gpu" for the next 3 minutes
    When deployment "train" is scaled to 1
    Then node group "gpu" has size 0 within 8 minutes

  @requires:balancing @id:device-balancing
  Scenario: Only groups with the same devices share a scale-up
    Given node groups:
      | name  | size | min | max | devices           | labels      |
      | twin  | 1    | 1   | 5   | gpu.example.com=3 | devices=yes |
      | other | 1    | 1   | 5   | nic.example.com=3 | devices=yes |
    And the autoscaler is running with:
      | enable-dynamic-resource-allocation | true |
      | balance-similar-node-groups        | true |
    When deployment "train" is scaled to 12
    Then the node groups have sizes:
      | name  | size |
      | gpu   | 2    |
      | twin  | 2    |
      | other | 1    |
    And deployment "train" has 12 running pods
