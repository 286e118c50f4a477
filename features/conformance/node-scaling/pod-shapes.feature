@profile:node-scaling
Feature: Every decision reads a pod's size as the scheduler does

  Each pod here takes 2500m CPU, though its main container asks for only 100m.
  An autoscaler computes a pod's size in several places, and each can be wrong.

  Background:
    Given the objects in "objects/sandbox.yaml"

  @id:shape-group-<shape>
  Scenario Outline: The group grows whose nodes are large enough
    Given node groups:
      | name  | size | min | max | cpu |
      | small | 1    | 1   | 3   | 2   |
      | large | 1    | 1   | 3   | 4   |
    And the autoscaler is running
    When a deployment "web" with 1 replica requesting 100m CPU and 1Gi, and this pod spec:
      """
      <spec>
      """
    And deployment "web" is scaled to 3
    Then deployment "web" has 3 running pods in node group "large"
    And the node groups have a total size of 4

    @core
    Examples:
      | shape              | spec                                                                                                                                                    |
      | init               | initContainers: [{name: i, image: i, resources: {requests: {cpu: 2500m}}}]                                                                              |
      | sidecar            | initContainers: [{name: s, image: s, restartPolicy: Always, resources: {requests: {cpu: 2400m}}}]                                                       |
      | overhead           | runtimeClassName: sandbox                                                                                                                               |
      | second             | containers: [{name: second, image: s, resources: {limits: {cpu: 2400m}}}]                                                                               |
      | init-after-sidecar | initContainers: [{name: s, image: s, restartPolicy: Always, resources: {requests: {cpu: 1}}}, {name: i, image: i, resources: {requests: {cpu: 1500m}}}] |

    @requires:pod-level-resources @since-kubernetes:1.34
    Examples: Resources of the whole pod
      | shape     | spec                                |
      | pod-level | resources: {requests: {cpu: 2500m}} |

  @requires:expanders @requires:scale-from-zero @id:shape-waste-<shape>
  Scenario Outline: least-waste takes the node that the whole pod fills best
    Given node groups:
      | name  | size | min | max | cpu   | memory |
      | snug  | 0    | 0   | 1   | 2700m | 16Gi   |
      | loose | 0    | 0   | 1   | 16    | 4Gi    |
    And the autoscaler is running with:
      | expander | least-waste |
    When a deployment "web" with 1 replica requesting 100m CPU and 1Gi, and this pod spec:
      """
      <spec>
      """
    Then deployment "web" has 1 running pod in node group "snug"

    Examples:
      | shape    | spec                                                                                              |
      | init     | initContainers: [{name: i, image: i, resources: {requests: {cpu: 2500m}}}]                        |
      | sidecar  | initContainers: [{name: s, image: s, restartPolicy: Always, resources: {requests: {cpu: 2400m}}}] |
      | overhead | runtimeClassName: sandbox                                                                         |
      | second   | containers: [{name: second, image: s, resources: {limits: {cpu: 2400m}}}]                         |

    @requires:pod-level-resources @since-kubernetes:1.34
    Examples: Resources of the whole pod
      | shape     | spec                                |
      | pod-level | resources: {requests: {cpu: 2500m}} |

  @requires:consolidation @requires:utilization-thresholds @id:shape-utilization-<shape>
  Scenario Outline: The whole pod counts towards its node's utilisation
    Given node groups:
      | name | size | min | max |
      | old  | 1    | 0   | 1   |
    And a deployment "web" with 1 replica requesting 100m CPU and 1Gi, and this pod spec:
      """
      <spec>
      """
    And deployment "web" has 1 running pod
    And node groups:
      | name | size | min | max |
      | new  | 1    | 1   | 1   |
    And the autoscaler is running with:
      | scale-down-utilization-threshold | 0.6 |
      | scale-down-unneeded-time         | 1m  |
    Then deployment "web" has 1 running pod in node group "old" for the next 3 minutes
    When the autoscaler is running with:
      | scale-down-utilization-threshold | 0.65 |
      | scale-down-unneeded-time         | 1m   |
    Then deployment "web" has 1 running pod in node group "new"

    Examples:
      | shape    | spec                                                                                              |
      | init     | initContainers: [{name: i, image: i, resources: {requests: {cpu: 2500m}}}]                        |
      | sidecar  | initContainers: [{name: s, image: s, restartPolicy: Always, resources: {requests: {cpu: 2400m}}}] |
      | overhead | runtimeClassName: sandbox                                                                         |
      | second   | containers: [{name: second, image: s, resources: {limits: {cpu: 2400m}}}]                         |

    @requires:pod-level-resources @since-kubernetes:1.34
    Examples: Resources of the whole pod
      | shape     | spec                                |
      | pod-level | resources: {requests: {cpu: 2500m}} |

  @requires:consolidation @id:shape-drain-<shape>
  Scenario Outline: A node is drained only when there is room for the whole pod
    Given node groups:
      | name | size | min | max | cpu |
      | old  | 1    | 0   | 1   | 8   |
    And a deployment "web" with 1 replica requesting 100m CPU and 1Gi, and this pod spec:
      """
      <spec>
      """
    And deployment "web" has 1 running pod
    And nodes outside any group:
      | name  | cpu   |
      | tight | 2499m |
    And the autoscaler is running with:
      | scale-down-unneeded-time | 1m |
    Then deployment "web" has 1 running pod in node group "old" for the next 3 minutes
    When nodes outside any group:
      | name  | cpu   |
      | roomy | 2500m |
    Then node group "old" has size 0 within 8 minutes
    And deployment "web" has 1 running pod

    Examples:
      | shape    | spec                                                                                              |
      | init     | initContainers: [{name: i, image: i, resources: {requests: {cpu: 2500m}}}]                        |
      | sidecar  | initContainers: [{name: s, image: s, restartPolicy: Always, resources: {requests: {cpu: 2400m}}}] |
      | overhead | runtimeClassName: sandbox                                                                         |
      | second   | containers: [{name: second, image: s, resources: {limits: {cpu: 2400m}}}]                         |

    @requires:pod-level-resources @since-kubernetes:1.34
    Examples: Resources of the whole pod
      | shape     | spec                                |
      | pod-level | resources: {requests: {cpu: 2500m}} |
