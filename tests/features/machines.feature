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

  Scenario: An empty mark is no mark
    Given machine sets on AWS:
      | name | size | min | max |
      | a    | 1    | 0   | 4   |
    And MachineSet "a" is patched with:
      """
      spec:
        replicas: 2
        deletePolicy: Oldest
        template: {metadata: {annotations: {machine.openshift.io/delete-machine: ""}}}
      """
    And node group "a" has 2 ready nodes
    When MachineSet "a" is patched with:
      """
      spec: {replicas: 1}
      """
    Then node group "a" has 1 ready node
    And node group "a" has 1 machine with the annotation "machine.openshift.io/delete-machine"

  Scenario: A failed Machine can go in place of a marked one
    Given machine sets on AWS:
      | name | size | min | max |
      | a    | 1    | 0   | 4   |
    And the machines of "a" are patched with:
      """
      metadata: {annotations: {machine.openshift.io/delete-machine: "yes"}}
      """
    And new nodes of "a" fail to launch
    And MachineSet "a" is patched with:
      """
      spec: {replicas: 2}
      """
    And node group "a" has 1 machine in phase Failed
    When MachineSet "a" is patched with:
      """
      spec: {replicas: 1}
      """
    Then node group "a" has 0 machines in phase Failed
    And node group "a" has 1 machine in phase Running

  Scenario: A set adopts an orphan that its selector matches, and deletes it as surplus
    Given machine sets on AWS:
      | name | size | min | max |
      | a    | 0    | 0   | 4   |
    When this object:
      """
      apiVersion: machine.openshift.io/v1beta1
      kind: Machine
      metadata: {name: stray, labels: {machine.openshift.io/cluster-api-machineset: a}}
      spec: {providerSpec: {value: {instanceType: m5.large}}}
      """
    Then Machine "stray" does not exist

  Scenario: A set replaces a Machine that its selector no longer matches, and leaves it be
    Given machine sets on AWS:
      | name | size | min | max |
      | a    | 1    | 0   | 4   |
    When the machines of "a" are patched with:
      """
      metadata: {labels: {machine.openshift.io/cluster-api-machineset: other}}
      """
    Then node group "a" has 2 ready nodes
    When MachineSet "a" is patched with:
      """
      spec: {replicas: 0}
      """
    Then node group "a" has 1 ready node

  Scenario: A Machine's later labels and taints reach its node, and come back
    Given machine sets on AWS:
      | name | size | min | max |
      | a    | 1    | 0   | 4   |
    When the machines of "a" are patched with:
      """
      spec: {metadata: {labels: {team: red}}, taints: [{key: late, effect: PreferNoSchedule}]}
      """
    And the nodes of "a" are patched with:
      """
      spec: {taints: null}
      """
    And a deployment "web" with 1 replica requesting 1 CPU and 1Gi, and this pod spec:
      """
      nodeSelector: {team: red}
      """
    Then node group "a" has 1 node with the taint "late"
    And deployment "web" has 1 running pod

  Scenario: Hooks hold the drain, and then the server
    Given machine sets on AWS:
      | name | size | min | max |
      | a    | 1    | 0   | 4   |
    And a deployment "web" with 1 replica requesting 3 CPU and 1Gi
    And the machines of "a" are patched with:
      """
      spec:
        lifecycleHooks:
          preDrain: [{name: quorum, owner: etcd}]
          preTerminate: [{name: backup, owner: storage}]
      """
    When MachineSet "a" is patched with:
      """
      spec: {replicas: 0}
      """
    Then node group "a" has 0 cordoned nodes for the next 10 minutes
    And deployment "web" has 1 running pod
    When the machines of "a" are patched with:
      """
      spec: {lifecycleHooks: {preDrain: null}}
      """
    Then deployment "web" has 1 pending pod
    And node group "a" has 1 ready node for the next 10 minutes
    When the machines of "a" are patched with:
      """
      spec: {lifecycleHooks: {preTerminate: []}}
      """
    Then node group "a" has 0 ready nodes within 1 minute, but not before 40 seconds

  Scenario: A drain waits for a pod that is slow to stop
    Given machine sets on AWS:
      | name | size | min | max |
      | a    | 1    | 0   | 4   |
    And a deployment "web" with 1 replica requesting 3 CPU and 1Gi, and this pod spec:
      """
      terminationGracePeriodSeconds: 900
      containers: [{name: app, lifecycle: {preStop: {sleep: {seconds: 600}}}}]
      """
    When MachineSet "a" is patched with:
      """
      spec: {replicas: 0}
      """
    Then node group "a" has 0 ready nodes within 11 minutes, but not before 10 minutes

  Scenario: A drain leaves the pods of an unreachable node behind
    Given machine sets on AWS:
      | name | size | min | max |
      | a    | 1    | 0   | 4   |
    And a deployment "web" with 1 replica requesting 3 CPU and 1Gi, and this pod spec:
      """
      terminationGracePeriodSeconds: 3600
      """
    And the nodes of "a" die
    And 10 minutes pass
    When MachineSet "a" is patched with:
      """
      spec: {replicas: 0}
      """
    Then node group "a" has 0 machines in phase Deleting within 1 minute

  Scenario: A Machine whose server is lost keeps its node, dead, and is not replaced
    Given machine sets on AWS:
      | name | size | min | max |
      | a    | 0    | 0   | 4   |
    And this object:
      """
      apiVersion: machine.openshift.io/v1beta1
      kind: Machine
      metadata: {name: stray, labels: {machine.openshift.io/cluster-api-machineset: b}}
      spec: {providerSpec: {value: {instanceType: m5.large}}}
      """
    And MachineSet "a" is patched with:
      """
      spec:
        replicas: 1
        selector: {matchLabels: &b {machine.openshift.io/cluster-api-machineset: b}}
        template: {metadata: {labels: *b}}
      """
    And Node "stray" exists
    When 1 machine of "a" fails
    Then Machine "stray" matches:
      """
      status: {phase: Failed, errorMessage: can't find created instance, nodeRef: {name: stray}}
      """
    And node group "a" has 1 node with the taint "node.kubernetes.io/unreachable"
    And node group "a" has 0 ready nodes for the next 20 minutes

  Scenario Outline: A Machine on <platform> is provisioned before it fails
    Given machine sets on <platform>:
      | name | size | min | max |
      | a    | 0    | 0   | 1   |
    And 1 spare bare-metal host with a Redfish BMC
    And new nodes of "a" fail after 3 minutes
    When MachineSet "a" is patched with:
      """
      spec: {replicas: 1}
      """
    Then node group "a" has 1 machine in phase Failed within 4 minutes, but not before 170 seconds
    And a machine of "a" has gone through the phases Provisioning, Provisioned, Failed

    Examples:
      | platform   |
      | AWS        |
      | bare metal |
