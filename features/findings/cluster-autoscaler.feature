@finding
Feature: What the search has found in the cluster autoscaler

  Each scenario is a finding of `plimsoll explore` that no other feature covers. docs/results.md
  has its cause, and the builds on which it fails.

  @requires:api-failures @id:found-unheard-taint
  Scenario: A node is not left cordoned when the reply to its taint is lost
    Given node groups:
      | name | size | min | max |
      | a    | 2    | 1   | 2   |
    And the autoscaler is running
    When 1 minute passes
    And the API server loses its reply to the next write of the autoscaler to nodes
    Then node group "a" has 1 ready node within 30 minutes
    And 1 call of the autoscaler has been disrupted
    And no node is left tainted within 30 minutes

  @requires:api-failures @id:found-restart-uncordons
  Scenario: A restart does not open a node whose machine is being deleted
    Given node groups made of Machines:
      | name | size | min | max |
      | a    | 2    | 1   | 2   |
    And the autoscaler is running with:
      | scale-down-unneeded-time | 1m |
    And machines of "a" cannot be deleted
    And 1 machine of "a" has been deleted within 5 minutes
    When the autoscaler restarts
    And 20 seconds pass
    And a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
    Then deployment "web" has 1 running pod for the next 30 seconds

  @requires:api-failures @id:found-release-refused
  Scenario: A node is released though the first attempt after a restart is refused
    Given node groups:
      | name | size | min | max |
      | a    | 2    | 1   | 2   |
    And the autoscaler is running with:
      | scale-down-unneeded-time      | 1m |
      | node-delete-delay-after-taint | 1m |
    And 90 seconds pass
    When the API server refuses every write of the autoscaler to nodes
    And the autoscaler restarts
    And 30 seconds pass
    And the API server answers the autoscaler again
    Then node group "a" has 1 ready node within 30 minutes
    And no node is left tainted within 30 minutes

  @requires:scale-from-zero @id:found-whole-node
  Scenario: An empty group grows for a pod that needs all of its node
    Given node groups:
      | name | size | min | max | cpu |
      | a    | 0    | 0   | 2   | 5   |
    And the autoscaler is running
    When a deployment "web" with 1 replica requesting 5 CPU and 1Gi
    Then deployment "web" has 1 running pod

  @id:found-above-maximum
  Scenario: Empty nodes go from a group that is two above its maximum
    Given node groups made of Machines:
      | name | size | min | max |
      | a    | 3    | 1   | 4   |
    And the autoscaler is running with:
      | scale-down-unneeded-time | 1m |
    When the bounds of "a" are changed to 1 and 1
    Then every empty node goes within 15 minutes

  @id:found-failed-machine-goes-instead
  Scenario: No node is left cordoned when a failed machine goes in its place
    Given node groups:
      | name | size | min | max |
      | b    | 1    | 1   | 3   |
    And a deployment "web" with 3 replicas requesting 3 CPU and 1Gi
    And the autoscaler is running
    When 1 machine of "b" fails
    And deployment "web" is scaled to 0
    And 15 minutes pass
    Then no node is left tainted within 30 minutes
