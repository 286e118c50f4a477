@bug:2109258 @no-autoscaler
Feature: A MachineSet deletes the Machine that is marked, under either annotation

  An autoscaler chose one Machine, and its MachineSet deleted another. The set's
  controller knew only the newer of the two annotations that mark a Machine.

  @mutation:older-delete-annotation-ignored
  Scenario: The marked Machine goes, though the policy is to delete the newest
    # symptom: machines with the annotation .* 1$
    Given machine sets on AWS:
      | name | size | min | max |
      | a    | 1    | 1   | 3   |
    And the machines of "a" are patched with:
      """
      metadata:
        annotations: {machine.openshift.io/cluster-api-delete-machine: "true"}
      """
    And MachineSet "a" is patched with:
      """
      spec: {replicas: 3, deletePolicy: Newest}
      """
    And node group "a" has 3 ready nodes
    When MachineSet "a" is patched with:
      """
      spec: {replicas: 2}
      """
    Then node group "a" has 0 machines with the annotation "machine.openshift.io/cluster-api-delete-machine"
    And 1 machine of "a" has been deleted
