@profile:node-scaling @core
Feature: A pod is as large as the scheduler finds it

  An autoscaler that reads a pod as smaller believes that it fits on a node
  that is there, and leaves it pending for ever. Each node has 4 CPU and 16Gi.

  Background:
    Given node groups:
      | name | size | min | max |
      | a    | 1    | 1   | 5   |
    And the autoscaler is running

  @id:fit-memory
  Scenario: Memory counts
    When a deployment "web" with 3 replicas requesting 100m CPU and 9Gi
    Then node group "a" has size 3
    And deployment "web" has 3 running pods

  @id:fit-pod-count
  Scenario: A node takes 110 pods
    When a deployment "web" with 111 replicas requesting 1m CPU and 1Mi
    Then node group "a" has size 2
    And deployment "web" has 111 running pods

  @id:fit-init-container
  Scenario: A large init container counts, but not on top of the others
    When a deployment "web" with 4 replicas requesting 500m CPU and 1Gi, and this pod spec:
      """
      initContainers:
        - {name: init, image: init, resources: {requests: {cpu: 2}}}
      """
    Then node group "a" has size 2
    And deployment "web" has 4 running pods

  @id:fit-sidecar
  Scenario: A sidecar counts on top of the others
    When a deployment "web" with 3 replicas requesting 1 CPU and 1Gi, and this pod spec:
      """
      initContainers:
        - {name: proxy, image: proxy, restartPolicy: Always, resources: {requests: {cpu: 2}}}
      """
    Then node group "a" has size 3
    And deployment "web" has 3 running pods

  @id:fit-overhead
  Scenario: The overhead of a runtime class counts
    Given this object:
      """
      apiVersion: node.k8s.io/v1
      kind: RuntimeClass
      metadata: {name: sandbox}
      handler: sandbox
      overhead: {podFixed: {cpu: 2}}
      """
    When a deployment "web" with 3 replicas requesting 1 CPU and 1Gi, and this pod spec:
      """
      runtimeClassName: sandbox
      """
    Then node group "a" has size 3
    And deployment "web" has 3 running pods

  @id:fit-daemonset-overhead
  Scenario: A new node's DaemonSet pods take their share first
    Given the objects in "objects/agent.yaml"
    And DaemonSet "agent" matches:
      """
      status: {numberReady: 1}
      """
    When a deployment "large" with 1 replica requesting 3 CPU and 1Gi
    Then node group "a" has size 1 for the next 3 minutes
    When deployment "large" is scaled to 0
    And a deployment "web" with 2 replicas requesting 2 CPU and 1Gi
    Then node group "a" has size 2
