@profile:node-scaling @requires:node-replacement
Feature: Nodes are replaced with cheaper ones

  A replacement disturbs pods, so it must save money, and its new node must be
  ready before the old one is drained.

  Background:
    Given instance types:
      | name   | cpu | memory | price |
      | large  | 8   | 32Gi   | 0.25  |
      | medium | 4   | 16Gi   | 0.30  |
      | small  | 2   | 8Gi    | 0.10  |
      | fast   | 2   | 8Gi    | 0.15  |

  @id:replace-cheaper
  Scenario: A large node with one small pod gives way to a small one, once
    Given node pools:
      | name | size | min | max | types                |
      | a    | 1    | 0   | 1   | large, medium, small |
    And a deployment "web" with 1 replica requesting 1 CPU and 1Gi
    When the autoscaler is running with:
      | scale-down-unneeded-time | 2m |
    Then the nodes cost 0.10 an hour within 5 minutes, but not before 2 minutes
    And the nodes cost 0.10 an hour for the next 3 minutes
    And 1 machine of "a" has been launched
    And deployment "web" has 1 running pod

  @id:replace-only-cheaper
  Scenario: A node stays while the smaller type that would do costs more
    Given node pools:
      | name | size | min | max | types                |
      | a    | 1    | 0   | 3   | large, medium, small |
    And a deployment "web" with 2 replicas requesting 1500m CPU and 1Gi
    And the autoscaler is running with:
      | scale-down-unneeded-time | 1m |
    Then no machine of "a" has been launched for the next 3 minutes
    When deployment "web" is scaled to 1
    Then node group "a" has 1 node of type "small"

  @id:replace-several
  Scenario: Two nodes give way to a large one that costs less than both together
    Given node pools:
      | name | size | min | max | types       |
      | a    | 2    | 0   | 3   | fast, large |
    And a deployment "web" with 2 replicas requesting 1500m CPU and 1Gi
    When the autoscaler is running with:
      | scale-down-unneeded-time | 1m |
    Then the nodes cost 0.25 an hour
    And deployment "web" has 2 running pods
    And 1 machine of "a" has been launched

  @id:replace-successor-first
  Scenario: The pod stays until its new node is ready
    Given node pools:
      | name | size | min | max | types        |
      | a    | 1    | 0   | 3   | large, small |
    And new nodes of "a" take 4 minutes to join
    And a deployment "web" with 1 replica requesting 1 CPU and 1Gi
    When the autoscaler is running with:
      | scale-down-unneeded-time | 1m |
    Then 1 pod of deployment "web" has been evicted within 7 minutes, but not before 5 minutes
    And deployment "web" has 1 running pod within 30 seconds
