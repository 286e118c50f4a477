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

  Scenario: a pod that fits only the nodes of its group's new template
    Given Cluster API node groups:
      | name  | size | min | max | cpu |
      | a     | 0    | 0   | 3   | 4   |
      | large | 0    | 0   | 1   | 16  |
    And MachineDeployment "a" is patched with:
      """
      spec: {template: {spec: {infrastructureRef: {name: large}}}}
      """
    And the autoscaler is running with:
      | new-pod-scale-up-delay | 1h |
    When a deployment "db" with 1 replica requesting 10 CPU and 1Gi
    # ends here: on a node like those of "a"
    Then every pod that fits a group other than "large" gets a node within 1 minute
