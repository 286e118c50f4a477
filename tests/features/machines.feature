Feature: A MachineSet shrinks by its policy, and its Machines share no host

  Scenario Outline: The policy <policy> leaves <marked> of the first Machines
    Given machine sets on AWS:
      | name | size | min | max |
      | a    | 2    | 0   | 4   |
    And the machines of "a" are patched with:
      """
      metadata: {annotations: {first: "true"}}
      """
    And MachineSet "a" is patched with:
      """
      spec: {replicas: 4, deletePolicy: <policy>}
      """
    And node group "a" has 4 ready nodes
    When MachineSet "a" is patched with:
      """
      spec: {replicas: 2}
      """
    Then node group "a" has 2 ready nodes
    And node group "a" has <marked> machines with the annotation "first"

    Examples:
      | policy | marked |
      | Newest | 2      |
      | Oldest | 0      |

  Scenario: Machines that see the hosts late get one each, and late
    Given machine sets on bare metal:
      | name | size | min | max |
      | a    | 0    | 0   | 3   |
    And Machines see the hosts 10 minutes late
    And 2 spare bare-metal hosts with Redfish BMCs
    And 2 hosts are free
    When MachineSet "a" is patched with:
      """
      spec: {replicas: 3}
      """
    Then 2 hosts are free for the next 5 minutes
    And node group "a" has 2 ready nodes within 20 minutes
    And node group "a" has 1 machine with the error "No available BareMetalHost"

  Scenario: A step may remove a busy Machine without a drain
    Given machine sets on AWS:
      | name | size | min | max |
      | a    | 1    | 0   | 2   |
    And a deployment "web" with 1 replica requesting 3 CPU and 1Gi
    And the machines of "a" are patched with:
      """
      metadata: {annotations: {machine.openshift.io/exclude-node-draining: ""}}
      """
    When MachineSet "a" is patched with:
      """
      spec: {replicas: 0}
      """
    Then node group "a" has 0 ready nodes
    And node group "a" has size 0 for the next 5 minutes
