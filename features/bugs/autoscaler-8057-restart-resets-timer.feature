@bug:kubernetes/autoscaler#8057 @requires:deletion-taints
Feature: A restart does not set the scale-down timer back

  An autoscaler that restarted often never removed an unneeded node. Each new process
  began to count again, though the node's soft taint says when it was first marked.

  @catches:soft-taint-time-unread
  Scenario: The node goes when it has been unneeded for long enough, under both processes
    # symptom: ^size 2$
    Given node groups:
      | name | size | min | max |
      | a    | 2    | 1   | 3   |
    And a deployment "web" with 1 replica requesting 3 CPU and 1Gi
    And the autoscaler is running with:
      | scale-down-unneeded-time    | 30m |
      | node-deletion-candidate-ttl | 2h  |
    And node group "a" has size 2 for the next 15 minutes
    When the autoscaler restarts
    Then node group "a" has size 2 for the next 2 minutes
    And node group "a" has size 1 within 15 minutes
