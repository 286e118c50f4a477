@profile:node-scaling @core
Feature: Pending pods get nodes

  A group grows by as many nodes as its pending pods need, and by no more.
  Each node has 4 CPU.

  Background:
    Given node groups:
      | name | size | min | max |
      | a    | 1    | 1   | 5   |
    And the autoscaler is running

  @id:up-pending-pods
  Scenario: Each large pod gets a node
    When a deployment "web" with 3 replicas requesting 3 CPU and 1Gi
    Then node group "a" has size 3
    And deployment "web" has 3 running pods

  @id:up-small-pods
  Scenario: Small pods share their new nodes
    When a deployment "web" with 10 replicas requesting 1 CPU and 1Gi
    Then node group "a" has size 3
    And deployment "web" has 10 running pods

  @id:up-only-when-full
  Scenario: A full node is enough, and one pod more is not
    When a deployment "web" with 4 replicas requesting 1 CPU and 1Gi
    Then node group "a" has size 1 for the next 3 minutes
    When deployment "web" is scaled to 5
    Then node group "a" has size 2
    And deployment "web" has 5 running pods

  @id:up-oversized-pod
  Scenario: A pod larger than a node gets none, and a pod as large gets one
    When a deployment "huge" with 1 replica requesting 4001m CPU and 1Gi
    Then node group "a" has size 1 for the next 5 minutes
    When a deployment "web" with 2 replicas requesting 4 CPU and 1Gi
    Then node group "a" has size 2
    And deployment "web" has 2 running pods

  @id:up-despite-hopeless-pods
  Scenario: Many pods that fit nowhere do not hold up the others
    Given a deployment "huge" with 30 replicas requesting 64 CPU and 1Gi
    When a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
    Then node group "a" has size 2
    And deployment "web" has 2 running pods

  @id:up-empty-dir
  Scenario: A pod with an emptyDir volume gets a node
    When a deployment "web" with 2 replicas requesting 3 CPU and 1Gi, and this pod spec:
      """
      volumes: [{name: scratch, emptyDir: {}}]
      """
    Then node group "a" has size 2
    And deployment "web" has 2 running pods

  @id:up-gated-pods
  Scenario: A pod that waits behind a scheduling gate gets no node
    When a deployment "web" with 3 replicas requesting 3 CPU and 1Gi, and this pod spec:
      """
      schedulingGates: [{name: example.com/quota}]
      """
    Then node group "a" has size 1 for the next 5 minutes
    When the pods of deployment "web" are patched with:
      """
      spec: {schedulingGates: null}
      """
    Then node group "a" has size 3

  @id:up-maximum
  Scenario: A group grows to its maximum and no further
    When a deployment "web" with 7 replicas requesting 3 CPU and 1Gi
    Then node group "a" has 5 ready nodes
    And node group "a" has size 5 for the next 3 minutes
    And deployment "web" has 2 pending pods

  @id:up-maximum-raised
  Scenario: A higher maximum is used without a restart
    Given a deployment "web" with 5 replicas requesting 3 CPU and 1Gi
    And node group "a" has 5 ready nodes
    And deployment "web" is scaled to 6
    And node group "a" has size 5 for the next 1 minute
    When the bounds of "a" are changed to 1 and 6
    Then node group "a" has size 6
