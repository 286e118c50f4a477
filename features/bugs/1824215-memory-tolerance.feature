@bug:1824215 @requires:balancing
Feature: Groups are balanced though their memory differs a little

  All new nodes went to one of two groups of the same instance type. Their memory
  was 1% apart, and the autoscaler allowed only about 256 KB.

  @catches:memory-tolerance-fixed
  Scenario: Capacities that are 1% apart count as equal
    # symptom: a 5, b 1|a 1, b 5
    Given node groups:
      | name | size | min | max | memory      |
      | a    | 1    | 1   | 5   | 259970052Ki |
      | b    | 1    | 1   | 5   | 257217528Ki |
    And the autoscaler is running with:
      | balance-similar-node-groups | true |
    When a deployment "web" with 6 replicas requesting 3 CPU and 1Gi
    Then the node groups have sizes:
      | name | size |
      | a    | 3    |
      | b    | 3    |
    And deployment "web" has 6 running pods
