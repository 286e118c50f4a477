@bug:kubernetes/kubernetes#119732 @no-autoscaler
Feature: A disruption budget with an empty selector stops a drain

  Pods were evicted in spite of a disruption budget whose selector was empty. Such
  a budget covers its whole namespace, but the API server's eviction passed it over.

  @fails-on-kubernetes:1.25
  Scenario: The drain waits until the budget allows it
    # symptom: pod web-\S+ was evicted
    Given machine sets on AWS:
      | name | size | min | max |
      | a    | 1    | 0   | 1   |
    And a deployment "web" with 2 replicas requesting 1 CPU and 1Gi
    And this object:
      """
      apiVersion: policy/v1
      kind: PodDisruptionBudget
      metadata: {name: all}
      spec: {selector: {}, minAvailable: 2}
      """
    When MachineSet "a" is patched with:
      """
      spec: {replicas: 0}
      """
    Then no pod of deployment "web" has been evicted for the next 3 minutes
    And node group "a" has 1 cordoned node
    When PodDisruptionBudget "all" is deleted
    Then 2 pods of deployment "web" have been evicted
