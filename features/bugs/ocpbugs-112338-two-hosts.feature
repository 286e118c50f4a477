@bug:OCPBUGS-112338 @no-autoscaler
Feature: A Machine claims one host

  One Machine claimed and provisioned two bare-metal hosts. Its controller's cache did
  not yet show the first claim, so it chose again.

  @mutation:host-choice-forgotten
  Scenario: The controller sees its own claim late
    # symptom: ^free [01]$
    Given machine sets on bare metal:
      | name | size | min | max |
      | a    | 0    | 0   | 3   |
    And 3 spare bare-metal hosts with Redfish BMCs
    And 3 hosts are free
    And Machines see the hosts 5 seconds late
    When MachineSet "a" is patched with:
      """
      spec: {replicas: 1}
      """
    Then at least 2 hosts are free for the next 2 minutes
    And node group "a" has 1 ready node
    And 2 hosts are free
