Feature: Hosts follow Metal3's rules, with no autoscaler

  Background:
    Given machine sets on bare metal:
      | name | size | min | max |
      | a    | 0    | 0   | 3   |
    And 1 spare bare-metal host with a Redfish BMC
    And new nodes of "a" take 10 minutes to join
    And MachineSet "a" is patched with:
      """
      spec: {replicas: 1}
      """

  Scenario: A whole life
    Then node group "a" has 1 ready node within 11 minutes
    When host "spare-0" is deleted
    Then node group "a" has 1 machine in phase Failed
    And node group "a" has 0 ready nodes
    And host "spare-0" does not exist
    And host "spare-0" has gone through the states registering, inspecting, preparing, available, provisioning, provisioned, deprovisioning, powering off before delete, deleting

  Scenario: A host that has no power never joins, and boots afresh when it has
    Given host "spare-0" is in state provisioned within 6 minutes
    When host "spare-0" is patched with:
      """
      spec: {online: false}
      """
    And the BMC of host "spare-0" becomes unreachable
    And host "spare-0" is patched with:
      """
      spec: {online: true}
      """
    Then node group "a" has 0 ready nodes for the next 10 minutes
    And host "spare-0" is powered off
    When the BMC of host "spare-0" becomes reachable
    Then host "spare-0" is powered on
    And node group "a" has 0 ready nodes for the next 4 minutes
    And node group "a" has 1 ready node within 1 minute

  Scenario: Wrong credentials only pause the imaging
    When host "spare-0" is given wrong credentials
    Then host "spare-0" has a registration error for the next 10 minutes
    And host "spare-0" is in state provisioning
    When host "spare-0" is given the right credentials
    Then host "spare-0" is in state provisioned within 1 second

  Scenario: A missing Secret is named
    When Secret "openshift-machine-api/spare-0-bmc" is deleted
    Then host "spare-0" matches:
      """
      status:
        operationalStatus: error
        errorMessage: the Secret "spare-0-bmc" is missing, or lacks a username or password
      """

  Scenario: A host whose BMC is gone for good can still be deleted
    When the BMC of host "spare-0" becomes unreachable
    And host "spare-0" is deleted
    Then host "spare-0" exists for the next 10 minutes
    And host "spare-0" does not exist within 5 minutes
    And host "spare-0" has gone through the states deprovisioning, powering off before delete, deleting

  Scenario: A Machine takes only a host that its selector matches
    Given 2 spare bare-metal hosts with IPMI BMCs
    And host "spare-2" is patched with:
      """
      metadata: {labels: {rack: b}}
      """
    When MachineSet "a" is patched with:
      """
      spec:
        replicas: 3
        template: {spec: {providerSpec: {value: {hostSelector: {matchLabels: {rack: b}}}}}}
      """
    Then host "spare-2" is in state provisioning
    And host "spare-1" is in state available
    And node group "a" has 1 machine with the error "No available BareMetalHost"

  Scenario: A host from a manifest is unmanaged until it has a BMC, which must be simulated
    When these objects:
      """
      apiVersion: metal3.io/v1alpha1
      kind: BareMetalHost
      metadata: {name: foreign}
      spec: {online: true}
      """
    Then host "foreign" is in state unmanaged
    When host "foreign" is patched with:
      """
      spec: {bmc: {address: "idrac://127.0.0.1", credentialsName: spare-0-bmc}}
      """
    Then host "foreign" has a registration error

  Scenario: An imaging that was called off while the operator was locked out is not finished
    Given host "spare-0" is given wrong credentials
    And MachineSet "a" is patched with:
      """
      spec: {replicas: 0}
      """
    When 10 minutes pass
    And host "spare-0" is given the right credentials
    Then 1 host is free
    And host "spare-0" has not booted from its disk

  Scenario: A pasted host with a simulated BMC is claimed, and boots as its address said
    Given this object:
      """
      apiVersion: metal3.io/v1alpha1
      kind: BareMetalHost
      metadata: {name: u7}
      spec:
        online: true
        bmc: {address: "idrac-virtualmedia://bmc.invalid/redfish/v1/Systems/1", credentialsName: theirs}
      """
    And host "u7" has a registration error
    When host "u7" is given a simulated BMC
    And MachineSet "a" is patched with:
      """
      spec: {replicas: 2}
      """
    Then node group "a" has 2 ready nodes within 11 minutes
    And host "u7" has booted from virtual media while provisioning

  Scenario: A host is given up after five failures with one image, and is free again without it
    Given host "spare-0" cannot be provisioned
    Then host "spare-0" matches within 45 minutes, but not before 35 minutes:
      """
      status: {provisioningFailCount: 5, errorType: provisioning error, provisioning: {state: available}}
      """
    When host "spare-0" can be provisioned again
    Then host "spare-0" is in state available for the next 2 hours
    When MachineSet "a" is patched with:
      """
      spec: {replicas: 0}
      """
    Then 1 host is free
    When MachineSet "a" is patched with:
      """
      spec: {replicas: 1}
      """
    Then node group "a" has 1 ready node within 11 minutes

  Scenario: A Machine with a bad host selector stays Provisioning
    Given 1 spare bare-metal host with a Redfish BMC
    When MachineSet "a" is patched with:
      """
      spec:
        replicas: 2
        template:
          spec: {providerSpec: {value: {hostSelector: {matchExpressions: [{key: a, operator: near}]}}}}
      """
    Then node group "a" has 1 ready node within 11 minutes
    And node group "a" has 1 machine in phase Provisioning
    And 1 host is free
