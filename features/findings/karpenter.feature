@finding
Feature: What the search has found in Karpenter

  Each scenario is a finding of `plimsoll explore` that no other feature covers. docs/results.md
  has its cause.

  @requires:api-failures @id:found-unseen-pod
  Scenario: A pod that a late watch hides does not go down with its node
    Given node groups:
      | name | size | min | max |
      | a    | 2    | 1   | 2   |
    And the autoscaler is running with:
      | scale-down-unneeded-time | 1m |
    When the watches of the autoscaler on pods are delayed for 3 minutes
    And a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
    And 4 minutes pass
    Then at least 1 call of the autoscaler has been disrupted
    And deployment "web" has 2 running pods
