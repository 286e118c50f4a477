@profile:node-scaling @requires:expiry
Feature: A node does not outlive its pool's expireAfter

  Background:
    Given node pools:
      | name | size | min | max |
      | a    | 0    | 0   | 3   |
    And NodePool "a" is patched with:
      """
      spec: {template: {spec: {expireAfter: 5m, terminationGracePeriod: 3m}}}
      """
    And a deployment "web" with 1 replica requesting 3 CPU and 1Gi

  @id:expiry-replaced
  Scenario: It goes on time though it is busy, and its pod gets a new one
    When the autoscaler is running
    Then 1 machine of "a" has been deleted within 6 minutes, but not before 4m45s
    And deployment "web" has 1 running pod within 2 minutes
    And 2 machines of "a" have been launched

  @id:expiry-grace-period
  Scenario: A pod's budget delays that only for the pool's grace period
    Given the objects in "objects/budget.yaml"
    And PodDisruptionBudget "web" is patched with:
      """
      spec: {maxUnavailable: 0}
      """
    And new nodes of "a" take 4 minutes to join
    When the autoscaler is running
    Then deployment "web" has 1 running pod
    And deployment "web" has 0 running pods within 4 minutes, but not before 2 minutes
