@profile:node-scaling @core
Feature: Nodes that are on their way count

  One pod is pending here, and the node that was asked for is slow to come.

  Background:
    Given node groups:
      | name | size | min | max |
      | a    | 1    | 1   | 5   |
    And new nodes of "a" take 11 minutes to join
    And the autoscaler is running with:
      | max-node-provision-time | 15m |
    And a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
    And node group "a" has size 2

  @id:up-in-flight
  Scenario: No second node is asked for while the first is coming
    Then node group "a" has size 2 for the next 10 minutes
    And deployment "web" has 2 running pods within 2 minutes
    And node group "a" has size 2

  @id:up-second-burst
  Scenario: A second burst gets nodes of its own at once
    When deployment "web" is scaled to 4
    Then node group "a" has size 4 within 2 minutes

  @id:up-room-on-upcoming-node
  Scenario: A later pod takes the room that is left on a coming node
    When a deployment "small" with 2 replicas requesting 1 CPU and 1Gi
    Then node group "a" has size 2 for the next 10 minutes
    And deployment "small" has 2 running pods within 2 minutes

  @id:up-restart
  Scenario: A restart does not ask for the same node again
    When the autoscaler restarts
    Then node group "a" has size 2 for the next 10 minutes
    And deployment "web" has 2 running pods within 2 minutes
    And no machine of "a" has been deleted
