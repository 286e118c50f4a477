Feature: What happens too early, too late or too briefly

  Background:
    Given AWS auto scaling groups:
      | name | size | min | max |
      | a    | 0    | 0   | 9   |
      | b    | 0    | 0   | 0   |
    And a deployment "web" with 1 replica requesting 3 CPU and 1Gi

  Scenario: a state on the way to another
    Given the autoscaler is running
    # ends here: seen: +size 1
    Then node group "a" has size 0 within 1 minute

  Scenario: a state after its deadline
    Given new nodes of "a" take 20 minutes to join
    And the autoscaler is running
    # ends here: seen: +ready nodes 0
    Then node group "a" has 1 ready node within 1 minute

  Scenario: a hold that is false at its start
    Given the autoscaler is running
    # ends here: seen: +ready nodes 0
    Then node group "a" has 1 ready node for the next 5 minutes

  Scenario: a hold that breaks and mends
    Given the autoscaler is running with:
      | max-node-provision-time             | 4m |
      | initial-node-group-backoff-duration | 1s |
    And new nodes of "a" never join
    And AWS has received at least 1 SetDesiredCapacity call
    # ends here: seen: +size 0
    Then node group "a" has size at least 1 for the next 10 minutes

  Scenario: an exact count that is overshot
    Given new nodes of "a" fail to launch
    And the autoscaler is running
    # ends here: seen: +2, the first
    Then AWS has received 1 SetDesiredCapacity call

  Scenario: calls for another group
    Given the autoscaler is running
    # ends here: seen: +none(?s:.*)SetDesiredCapacity for a
    Then AWS has received 1 SetDesiredCapacity call for "b" within 1 minute

  Scenario: an absence of what happened before the step
    Given the autoscaler is running
    And there is a "ScaledUpGroup" event
    # ends here: ScaledUpGroup for cluster-autoscaler-status
    Then there is no "ScaledUpGroup" event for the next 1 second

  Scenario: an absence of what happens under a later step
    Given new nodes of "a" never join
    And the autoscaler is running with:
      | max-node-provision-time | 4m |
    # ends here: instance i-\w+ was terminated
    Then no machine of "a" has been deleted
    When 6 minutes pass

  Scenario: an absence as the last step
    Given the autoscaler is running
    # ends here: TriggeredScaleUp for web-
    Then there is no "TriggeredScaleUp" event
