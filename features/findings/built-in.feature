@finding
Feature: What the search has found in the built-in autoscaler

  Each scenario is a finding of `plimsoll explore` that no other feature covers, and is fixed.

  @requires:expanders @id:found-least-choice
  Scenario: A coming node is not counted for a pod that has another one coming
    Given node groups:
      | name | size | min | max | cpu | labels |
      | a    | 1    | 1   | 3   | 5   | pool=a |
      | b    | 1    | 1   | 3   | 4   |        |
    And new nodes of "a" take 5 minutes to join
    And new nodes of "b" take 5 minutes to join
    And a deployment "anywhere" with 3 replicas requesting 3500m CPU and 1Gi
    And the autoscaler is running with:
      | expander | least-waste |
    And node group "b" has size 2
    When a deployment "choosy" with 1 replica requesting 3 CPU and 1Gi, and this pod spec:
      """
      nodeSelector: {pool: a}
      """
    Then node group "a" has size 2
    And the node groups have a total size of 4 for the next 3 minutes
