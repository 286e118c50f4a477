@no-autoscaler
Feature: Each condition on Cluster API fails when it is false

  Scenario: the phase
    Given Cluster API node groups:
      | name  | size | min | max | kind        |
      | a     | 2    | 1   | 3   | MachinePool |
      | other | 1    | 1   | 3   | MachinePool |
    # ends here: seen: +machines in phase Running 2
    Then node group "a" has 0 Cluster API machines in phase Running

  Scenario: the mark on a Machine of Cluster API
    Given Cluster API node groups:
      | name | size | min | max |
      | a    | 2    | 1   | 3   |
    When the Cluster API machines of "a" are patched with:
      """
      metadata: {annotations: {cluster.x-k8s.io/delete-machine: ""}}
      """
    # ends here: seen: +machines marked for deletion 2
    Then node group "a" has 0 machines marked for deletion

  Scenario: the mark on a Machine of the Machine API
    Given node groups made of Machines:
      | name | size | min | max |
      | a    | 2    | 1   | 3   |
    When the machines of "a" are patched with:
      """
      metadata: {annotations: {machine.openshift.io/delete-machine: "yes"}}
      """
    # ends here: seen: +machines marked for deletion 2
    Then node group "a" has 0 machines marked for deletion
