@bug:kubernetes/autoscaler#9966 @requires:scale-from-zero
Feature: An empty MachineDeployment's template labels are heeded

  An empty MachineDeployment did not grow for a pod that selected a label of its
  Machine template. Cluster API copies that label to each node, but the autoscaler
  looked for it in a field that Cluster API does not have.

  @catches:template-labels-unread
  Scenario: It grows for a pod that selects a label which its nodes will get
    # symptom: ^size 0$
    Given Cluster API node groups:
      | name | size | min | max |
      | a    | 0    | 0   | 3   |
    And MachineDeployment "a" is patched with:
      """
      spec: {template: {metadata: {labels: {node.cluster.x-k8s.io/pool: batch}}}}
      """
    And the autoscaler is running
    When a deployment "batch" with 1 replica requesting 3 CPU and 1Gi, and this pod spec:
      """
      nodeSelector: {node.cluster.x-k8s.io/pool: batch}
      """
    Then node group "a" has size 1
    And deployment "batch" has 1 running pod
