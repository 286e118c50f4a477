@bug:kubernetes/autoscaler#9494 @requires:balancing @requires:capacity-quotas @requires:expanders
Feature: Balancing keeps within each group's quota

  A balanced scale-up took a group beyond its CapacityQuota. Only the group that
  the expander had picked was checked, and then the nodes were split evenly.

  @catches:balancing-ignores-quotas
  Scenario: The group with a quota gets one node, and the others the rest
    # symptom: ^size 3$
    Given node groups:
      | name   | size | min | max | zone   |
      | first  | 1    | 1   | 5   | zone-1 |
      | second | 1    | 1   | 5   | zone-2 |
      | third  | 1    | 1   | 5   | zone-3 |
    And the objects in "objects/capacity-quota-kind.yaml"
    And this object:
      """
      apiVersion: autoscaling.x-k8s.io/v1beta1
      kind: CapacityQuota
      metadata: {name: zone-2}
      spec:
        selector: {matchLabels: {topology.kubernetes.io/zone: zone-2}}
        limits: {resources: {cpu: "8"}}
      """
    And this object:
      """
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: cluster-autoscaler-priority-expander, namespace: openshift-machine-api}
      data:
        priorities: '{20: ["first$"], 10: [".*"]}'
      """
    And the autoscaler is running with:
      | balance-similar-node-groups | true     |
      | capacity-quotas-enabled     | true     |
      | expander                    | priority |
    When a deployment "web" with 9 replicas requesting 3 CPU and 1Gi
    Then node group "second" has size 2
    And deployment "web" has 9 running pods
    And the node groups have a total size of 9
    And node group "second" has size 2
