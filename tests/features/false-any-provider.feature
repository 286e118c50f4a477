Feature: Each condition on node groups fails on every provider when it is false

  This is the twin of any-provider.feature. A provider that left a fact out of the record would
  pass some of these without anything having been looked at.

  Background:
    Given node groups:
      | name | size | min | max |
      | a    | 2    | 1   | 3   |

  Scenario: the size
    # ends here: seen: +size 2
    Then node group "a" has size 3

  Scenario: the nodes
    # ends here: seen: +ready nodes 2
    Then node group "a" has 0 ready nodes

  Scenario: a scale-up during a hold
    Given the autoscaler is running
    When a deployment "web" with 3 replicas requesting 3 CPU and 1Gi
    # ends here: seen: +size 3
    Then node group "a" has size 2 for the next 5 minutes

  Scenario: a removal that must not be
    Given the autoscaler is running
    # ends here: seen: +at .* was (deleted|terminated)
    Then no machine of "a" has been deleted
    When 15 minutes pass

  Scenario: a removal that never comes
    Given the autoscaler is running
    When the bounds of "a" are changed to 2 and 3
    # ends here: seen: +none
    Then 1 machine of "a" has been deleted within 15 minutes

  Scenario: a node that never joins
    Given new nodes of "a" never join
    And the autoscaler is running
    When a deployment "web" with 3 replicas requesting 3 CPU and 1Gi
    # ends here: seen: +ready nodes 2
    Then node group "a" has 3 ready nodes

  Scenario: a node whose machine has failed
    When 2 machines of "a" fail
    # ends here: seen: +ready nodes [01]
    Then node group "a" has 2 ready nodes for the next 5 minutes

  Scenario: more machines than there are cannot fail
    Given the autoscaler is running
    When 1 machine of "a" fails
    # ends here: node group "a" has 1 machines that can fail
    And 2 machines of "a" fail
    Then node group "a" has size 2

  Scenario: a machine that has joined is not new
    Given the autoscaler is running
    # ends here: node group "a" has 0 new machines that can fail
    When 1 new machine of "a" fails
    Then node group "a" has size 2

  Scenario: each of two launches at once counts
    Given the bounds of "a" are changed to 1 and 4
    And the autoscaler is running
    When a deployment "web" with 4 replicas requesting 3 CPU and 1Gi
    # ends here: seen: +2, the first
    Then 1 machine of "a" has been launched

  Scenario: a launch that must not be
    Given the autoscaler is running
    When a deployment "web" with 3 replicas requesting 3 CPU and 1Gi
    # ends here: seen: +at .* was launched
    Then no machine of "a" has been launched
