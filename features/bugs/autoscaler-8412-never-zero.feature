@bug:kubernetes/autoscaler#8412 @requires:scale-from-zero
Feature: A group's last Machine can go

  A group with a minimum of 0 never lost its last, empty node. The patch that should
  have scaled it to zero left the number out, so it succeeded and changed nothing.

  @catches:scale-patch-omits-zero
  Scenario: The MachineSet reaches zero replicas
    # symptom: ^size 1$
    Given machine sets on AWS:
      | name | size | min | max |
      | a    | 0    | 0   | 2   |
    And MachineSet "a" is patched with:
      """
      spec: {replicas: 1}
      """
    And node group "a" has 1 ready node
    When the autoscaler is running with:
      | scale-down-unneeded-time | 2m |
    Then node group "a" has size 0
    And 1 machine of "a" has been deleted
