@profile:node-scaling
Feature: The autoscaler says what it does, and why it does not

  Background:
    Given node groups:
      | name | size | min | max |
      | a    | 1    | 1   | 2   |
    And the autoscaler is running with:
      | scale-down-unneeded-time | 5m |

  @requires:upstream-events @id:events-scale-up
  Scenario: A pod learns that it caused a scale-up
    When a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
    Then there is a "TriggeredScaleUp" event for deployment "web" containing "1->2 (max: 2)"
    And there is a "ScaledUpGroup" event containing "size set to 2"
    And deployment "web" has 2 running pods

  @requires:upstream-events @id:events-refusal
  Scenario: A pod learns why it caused none
    When a deployment "huge" with 1 replica requesting 1 CPU and 64Gi
    Then there is a "NotTriggerScaleUp" event for deployment "huge" containing "1 Insufficient memory"
    When a deployment "web" with 3 replicas requesting 3 CPU and 1Gi
    Then there is a "NotTriggerScaleUp" event for deployment "web" containing "1 max node group size reached"
    And there is no "TriggeredScaleUp" event for deployment "huge"
    And deployment "web" has 2 running pods

  @requires:upstream-events @timer:aws-refresh @id:events-scale-down
  Scenario: A removal is announced
    Given a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
    And deployment "web" has 2 running pods
    When deployment "web" is scaled to 1
    Then there is a "ScaleDownEmpty" event containing "removing empty node" within 20 minutes
    And node group "a" has size 1
    And no pod of deployment "web" has been evicted

  @requires:upstream-logs @id:logs-scale-up
  Scenario: The log names the pod, the plan and the size
    When a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
    Then the autoscaler log matches "^Pod default/web-\S+ is unschedulable"
    And the autoscaler log matches "^Final scale-up plan: \[\{\S*a 1->2 \(max: 2\)\}\]"
    And the autoscaler log matches "^Scale-up: setting group \S*a size to 2"
    And node group "a" has size 2

  @requires:status-configmap @timer:aws-refresh @id:status-follows
  Scenario: The status follows a node from its request to its being unneeded
    Given new nodes of "a" take 8 minutes to join
    When a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
    Then the autoscaler's status matches:
      """
      autoscalerStatus: Running
      clusterWide: {health: {status: Healthy}, scaleUp: {status: InProgress}}
      nodeGroups:
        - health: {cloudProviderTarget: 2, minSize: 1, maxSize: 2, nodeCounts: {registered: {ready: 1}}}
      """
    And the autoscaler's status matches within 10 minutes:
      """
      clusterWide: {scaleUp: {status: NoActivity}, scaleDown: {status: NoCandidates}}
      nodeGroups: [{health: {nodeCounts: {registered: {ready: 2}}}}]
      """
    When deployment "web" is scaled to 1
    Then the autoscaler's status matches:
      """
      clusterWide: {scaleDown: {status: CandidatesPresent, candidates: 1}}
      """

  @requires:status-configmap @requires:unready-nodes @id:status-unready
  Scenario: The status counts a dead node, until it comes back
    Given a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
    And deployment "web" has 2 running pods
    And 16 minutes pass
    When 1 node of "a" dies
    Then the autoscaler's status matches:
      """
      clusterWide: {health: {nodeCounts: {registered: {total: 3, ready: 2, unready: {total: 1}}}}}
      nodeGroups: [{health: {nodeCounts: {registered: {total: 2, ready: 1, unready: {total: 1}}}}}]
      """
    When the nodes of "a" come back
    Then the autoscaler's status matches:
      """
      nodeGroups: [{health: {nodeCounts: {registered: {total: 2, ready: 2}}}}]
      """
    And deployment "web" has 2 ready pods

  @requires:status-configmap @timer:aws-refresh @id:status-unregistered
  Scenario: The status counts a machine that has no node yet
    Given new nodes of "a" take 10 minutes to join
    When a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
    Then the autoscaler's status matches:
      """
      clusterWide: {health: {nodeCounts: {unregistered: 1, longUnregistered: 0}}}
      nodeGroups: [{health: {nodeCounts: {unregistered: 1}}, scaleUp: {status: InProgress}}]
      """
    And deployment "web" has 2 running pods within 11 minutes

  @requires:upstream-events @timer:aws-refresh @id:events-never-joined
  Scenario: The removal of a machine that never joins is announced
    Given new nodes of "a" never join
    When a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
    Then there is a "DeleteUnregistered" event within 20 minutes
    And at least 1 machine of "a" has been deleted

  @requires:upstream-events @requires:consolidation @id:events-eviction
  Scenario: A pod learns why it is evicted
    Given node groups:
      | name | size | min | max | cpu |
      | old  | 1    | 0   | 1   | 64  |
    And a deployment "web" with 1 replica requesting 1 CPU and 1Gi
    And deployment "web" has 1 running pod in node group "old"
    Then there is a "ScaleDown" event for deployment "web" containing "deleting pod for node scale down" within 10 minutes
    And deployment "web" has 1 running pod in node group "a"
