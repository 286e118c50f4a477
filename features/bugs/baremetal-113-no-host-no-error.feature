@bug:openshift/cluster-api-provider-baremetal#113 @no-autoscaler
Feature: A Machine that has no host says so

  A Machine that found no free host showed no error. So nothing set it apart when its
  MachineSet shrank, and a working Machine could be deleted in its place.

  Background:
    Given machine sets on bare metal:
      | name | size | min | max |
      | a    | 2    | 2   | 3   |
    And MachineSet "a" is patched with:
      """
      spec: {replicas: 3, deletePolicy: Oldest}
      """

  @mutation:no-host-no-error
  Scenario: It is the one to go, though the policy is to delete the oldest
    # symptom: ^ready nodes 1$
    When MachineSet "a" is patched with:
      """
      spec: {replicas: 2}
      """
    Then node group "a" has 2 ready nodes for the next 5 minutes
    And node group "a" has 0 machines in phase Provisioning
    And 1 machine of "a" has been deleted

  @mutation:no-host-no-error
  Scenario: Its error clears when a host appears
    # symptom: ^machines with the error .* 0$
    Then node group "a" has 1 machine with the error "No available BareMetalHost"
    When 1 spare bare-metal host with a Redfish BMC
    Then node group "a" has 0 machines with the error "No available BareMetalHost"
    And node group "a" has 3 ready nodes
