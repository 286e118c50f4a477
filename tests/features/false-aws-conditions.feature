Feature: Each condition on AWS fails when it is false

  Background:
    Given AWS auto scaling groups:
      | name | size | min | max |
      | a    | 0    | 0   | 9   |
      | b    | 0    | 0   | 0   |
    And the autoscaler is running
    And a deployment "web" with 1 replica requesting 3 CPU and 1Gi

  Scenario: a call that was answered
    # ends here: seen: +none(?s:.*)SetDesiredCapacity for a to 1
    Then AWS has refused 1 SetDesiredCapacity call within 1 minute

  Scenario: another capacity
    # ends here: seen: +none(?s:.*)SetDesiredCapacity for a to 1
    Then AWS has received 1 SetDesiredCapacity call with a desired capacity of 2 within 1 minute

  Scenario: no call
    # ends here: DescribeLaunchTemplateVersions for b
    Then AWS has received no DescribeLaunchTemplateVersions call for "b"

  Scenario: no refusal
    Given AWS fails the next 1 SetDesiredCapacity call with InternalFailure
    # ends here: refused with InternalFailure
    Then AWS has refused no SetDesiredCapacity call

  Scenario: an instance's state
    # ends here: seen: +instances in state Pending:Wait 0
    Then node group "a" has 1 instance in state Pending:Wait within 1 minute

  Scenario: an instance that is not there cannot vanish
    # ends here: node group "b" has 0 instances
    When an instance of "b" vanishes
    Then node group "b" has size 0

  Scenario: an instance that has no node yet is not interrupted
    Given AWS auto scaling groups:
      | name | size | min | max | spot |
      | c    | 0    | 0   | 0   | 100% |
    # ends here: node group "c" has 0 spot instances
    When 1 spot instance of "c" is interrupted
    Then node group "c" has size 0

  Scenario: never more nodes, with one that its instance has left behind
    Given AWS auto scaling groups:
      | name  | size | min | max |
      | leaky | 1    | 1   | 1   |
    When an instance of "leaky" vanishes, leaving its node behind
    And 5 minutes pass
    # ends here: more than 1 nodes(?s).*nodes 2
    Then node group "leaky" never has more than 1 node
