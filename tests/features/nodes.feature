@no-autoscaler
Feature: Nodes are described, die and come back as real ones do

  Background:
    Given node groups:
      | name | size | min | max |
      | a    | 1    | 0   | 3   |

  # With a Job in the scenario, Kubernetes' own controller evicts the pod. Without, the harness does.
  Scenario Outline: A dead node's pod is evicted after its toleration, and stays Terminating
    Given this object:
      """
      <object>
      """
    And a deployment "web" with 1 replica requesting 1 CPU and 1Gi
    When the nodes of "a" die
    Then deployment "web" has 0 ready pods within 51 seconds, but not before 49 seconds
    And node group "a" has 1 node with the taint "node.kubernetes.io/unreachable" for the next 1 minute
    And deployment "web" has 1 terminating pod within 212 seconds, but not before 208 seconds
    And deployment "web" has 1 terminating pod for the next 10 minutes
    When the nodes of "a" come back
    Then deployment "web" has 0 terminating pods
    And deployment "web" has 1 ready pod
    And node group "a" has 0 nodes with the taint "node.kubernetes.io/unreachable"

    Examples:
      | object                                                    |
      | {apiVersion: v1, kind: ConfigMap, metadata: {name: idle}} |

    # On kind a Job brings the scaled clock, which cannot judge to two seconds.
    @local-only
    Examples:
      | object                                                                                                                                                         |
      | {apiVersion: batch/v1, kind: Job, metadata: {name: idle}, spec: {suspend: true, template: {spec: {restartPolicy: Never, containers: [{name: c, image: c}]}}}} |

  Scenario: An unready node gets its taints back after a patch
    Given a deployment "web" with 1 replica requesting 1 CPU and 1Gi
    And the nodes of "a" become unready
    When the nodes of "a" are patched with:
      """
      spec: {taints: null}
      """
    Then deployment "web" has 1 pending pod within 301 seconds, but not before 299 seconds

  Scenario: A node has a disk, its architecture and a capacity above its allocatable
    When nodes outside any group:
      | name  | provider id | resources             | reserved             | labels                   |
      | spare | other:///1  | example.com/dongle=2  | cpu=500m, memory=1Gi | kubernetes.io/arch=arm64 |
    Then Node "spare" matches:
      """
      metadata: {labels: {beta.kubernetes.io/arch: arm64}}
      spec: {providerID: "other:///1"}
      status:
        capacity: {cpu: "4", memory: 16Gi, ephemeral-storage: 100Gi}
        allocatable: {cpu: 3500m, memory: 15Gi, ephemeral-storage: 90Gi, example.com/dongle: "2"}
        nodeInfo: {architecture: arm64}
      """
    When Node "spare" dies
    Then Node "spare" matches:
      """
      status: {conditions: [{type: Ready, status: Unknown, reason: NodeStatusUnknown}]}
      """

  Scenario: GPUs appear after their node is ready
    Given node groups:
      | name | size | min | max | gpu |
      | gpu  | 0    | 0   | 1   | 1   |
    And new nodes of "gpu" offer their GPUs 10 minutes after they are ready
    And a deployment "train" with 1 replica requesting 1 CPU and 1Gi, and this pod spec:
      """
      containers: [{name: app, resources: {limits: {nvidia.com/gpu: 1}}}]
      """
    When MachineSet "gpu" is scaled to 1
    Then deployment "train" has 1 running pod within 661 seconds, but not before 659 seconds

  Scenario Outline: The harness's own node is no domain of a spread
    Given node groups:
      | name | size | min | max | labels                   |
      | b    | 1    | 0   | 3   | kubernetes.io/arch=arm64 |
    And MachineSet "a" is scaled to 0
    And node group "a" has 0 ready nodes
    When a deployment "web" with 3 replicas requesting 1 CPU and 1Gi, and this pod spec:
      """
      topologySpreadConstraints:
        - {maxSkew: 1, topologyKey: <key>, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}
      """
    Then deployment "web" has 3 running pods

    Examples:
      | key                    |
      | kubernetes.io/hostname |
      | kubernetes.io/arch     |
