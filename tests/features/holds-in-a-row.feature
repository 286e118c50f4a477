@no-autoscaler
Feature: The allowances of earlier holds do not make a change look early

  # On the stepped clock, the node joins about 16 minutes after the last step has begun.
  Background:
    Given machine sets on AWS:
      | name | size | min | max |
      | a    | 0    | 0   | 1   |
    And new nodes of "a" take 20 minutes to join
    When MachineSet "a" is patched with:
      """
      spec: {replicas: 1}
      """
    Then node group "a" has 0 ready nodes for the next 1 minute
    And node group "a" has size 1 for the next 1 minute
    And MachineSet "a" has 1 replica for the next 1 minute
    And node group "a" has 0 ready nodes for the next 1 minute

  Scenario: The node is on time
    Then node group "a" has 1 ready node within 21 minutes, but not before 13 minutes

  Scenario: False: the node comes later
    Then node group "a" has 1 ready node within 21 minutes, but not before 20 minutes
