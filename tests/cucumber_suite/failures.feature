Feature: None of these may pass

  Background:
    Given node groups:
      | name | size | min | max |
      | a    | 1    | 1   | 5   |
    And the autoscaler is running

  Scenario: (?s)failed: .*failures.feature:10: .*seen: +size 1
    Then node group "a" has size 2

  Scenario: (?s)failed: .*failures.feature:13: .*TriggeredScaleUp events
    Then there is no "TriggeredScaleUp" event
    When a deployment "web" with 2 replicas requesting 3 CPU and 1Gi

  Scenario: (?s)failed: .*seen: +assertion `left == right` failed
    Then the sizes of "a" have been:
      | 2 |

  Scenario: errored: .*\n.*there has been no node group "b"
    Then the sizes of "b" have been:
      | 1 |

  Scenario: its sizes were
    Given a budget of 0 nodes
    Then "a" has stayed within the budget

  Scenario: invalid: a step of this scenario is undefined
    Then node group "a" has sise 2

  Scenario: invalid: .*no earlier step makes the node group "b"
    Then no machine of "b" has been deleted

  Scenario: invalid: .*this step acts and checks nothing
    Then the autoscaler restarts

  Scenario: skipped: .*real but not simulated
    Then Machine "m" matches:
      """
      status: {lastUpdated: now}
      """

  Scenario: invalid: .*nothing fills in <text>
    Then the autoscaler log does not contain "<text>"

  Scenario: invalid: .*asserts nothing
    When 10 minutes pass

  Scenario: invalid: .*opening line would be dropped
    Then Node "control-plane" matches:
      """spec: {unschedulable: true}
      metadata: {name: control-plane}
      """

  Scenario: invalid: .*more than 5000 nodes
    Given node groups:
      | name | size | min | max  |
      | b    | 5000 | 1   | 5000 |
    Then node group "a" has size 1

  Scenario: (?s)errored: .*stood still
    Given other code is about to block the thread
    When 2 minutes pass
    Then node group "a" has size 1
