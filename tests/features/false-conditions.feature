Feature: Each condition fails when it is false

  Background:
    Given node groups:
      | name | size | min | max | taints             |
      | a    | 1    | 1   | 2   | k:PreferNoSchedule |
    And a deployment "web" with 1 replica requesting 3 CPU and 1Gi

  Scenario: size
    # ends here: seen: +size 1
    Then node group "a" has size 2

  Scenario: at least
    # ends here: size at least 2.*\nseen: +size 1
    Then node group "a" has size at least 2

  Scenario: at most
    # ends here: size at most 0.*\nseen: +size 1
    Then node group "a" has size at most 0

  Scenario: ready nodes
    When the nodes of "a" become unready
    # ends here: seen: +ready nodes 0
    Then node group "a" has 1 ready node

  Scenario: taint
    # ends here: seen: +nodes with the taint "other" 0
    Then node group "a" has 1 node with the taint "other"

  Scenario: total size
    # ends here: seen: +total size 1
    Then the node groups have a total size of 2

  Scenario: sizes
    # ends here: seen: +sizes a 1
    Then the node groups have sizes:
      | name | size |
      | a    | 0    |

  Scenario: phase
    # ends here: seen: +machines in phase Provisioning 0
    Then node group "a" has 1 machine in phase Provisioning

  Scenario: host state
    Given 1 spare bare-metal host with a Redfish BMC
    # ends here: seen: +available(?s:.*)registering(?s:.*)inspecting(?s:.*)preparing
    Then host "spare-0" is in state provisioned

  Scenario: power
    Given 1 spare bare-metal host with a Redfish BMC
    # ends here: seen: +its BMC says powered off
    Then host "spare-0" is powered on

  Scenario: replicas
    # ends here: seen: +replicas 1
    Then deployment "web" has 2 replicas

  Scenario: running pods
    When deployment "web" is scaled to 2
    # ends here: seen: +running pods 1
    Then deployment "web" has 2 running pods

  Scenario: pending pods
    # ends here: seen: +pending pods 0
    Then deployment "web" has 1 pending pod

  Scenario: argument
    Given the autoscaler is running with:
      | max-node-provision-time | 60m |
    # ends here: seen: .*--max-node-provision-time=60m
    Then the autoscaler has the argument "--max-node-provision-time=6"

  Scenario: no argument
    Given the autoscaler is running with:
      | max-node-provision-time | 60m |
    # ends here: seen: .*--max-node-provision-time=60m
    Then the autoscaler does not have the argument "--max-node-provision-time"

  Scenario: no argument of no autoscaler
    # ends here: seen: +no autoscaler is running
    Then the autoscaler does not have the argument "--anything"

  Scenario: matches
    # ends here: seen: +spec.replicas is 1
    Then MachineSet "a" matches:
      """
      spec: {replicas: 2}
      """

  Scenario: matches of a missing object
    # ends here: seen: +there is no MachineSet "openshift-machine-api/b"
    Then MachineSet "b" matches:
      """
      spec: null
      """

  Scenario: exists
    # ends here: seen: +it does not exist
    Then MachineSet "default/a" exists

  Scenario: does not exist
    # ends here: seen: +it exists
    Then MachineSet "a" does not exist

  Scenario: the first machines' phases do not count
    # ends here: seen: +none
    Then a machine of "a" has gone through the phases Provisioning, Provisioned, Running

  Scenario: phases in another order
    Given the autoscaler is running
    When deployment "web" is scaled to 2
    # ends here: went through \[Provisioning, Provisioned, Running\]
    Then a machine of "a" has gone through the phases Provisioned, Provisioning

  Scenario: deleted
    # ends here: seen: +none
    Then 1 machine of "a" has been deleted

  Scenario: none deleted
    When MachineSet "a" is deleted in the foreground
    # ends here: seen: .*Machine a-\w+ was deleted in phase Running
    Then no machine of "a" has been deleted

  Scenario: log contains
    Given the autoscaler is running
    # ends here: seen: +none(?s:.*)No unschedulable pods
    Then the autoscaler log contains "No.*pods"

  Scenario: log matches
    Given the autoscaler is running
    # ends here: seen: +none
    Then the autoscaler log matches "^pods"

  Scenario: log does not contain
    Given the autoscaler is running
    # ends here: seen: .*No unschedulable pods
    Then the autoscaler log does not contain "unschedulable"

  Scenario: log does not match
    Given the autoscaler is running
    # ends here: seen: .*No unschedulable pods
    Then the autoscaler log does not match "^No .* pods$"

  Scenario: the log of no autoscaler
    # ends here: seen: +no autoscaler has been started
    Then the autoscaler log does not contain "anything"

  Scenario: event
    # ends here: seen: +none
    Then there is a "TriggeredScaleUp" event

  Scenario: event for another deployment
    Given the autoscaler is running
    When a deployment "web-big" with 1 replica requesting 9 CPU and 1Gi
    Then there is a "NotTriggerScaleUp" event for deployment "web-big"
    # ends here: seen: +none
    And there is a "NotTriggerScaleUp" event for deployment "web"

  Scenario: event with other text
    Given the autoscaler is running
    When a deployment "big" with 1 replica requesting 9 CPU and 1Gi
    # ends here: seen: +none(?s:.*)Insufficient cpu
    Then there is a "NotTriggerScaleUp" event containing "memory"

  Scenario: no event
    Given the autoscaler is running
    When deployment "web" is scaled to 2
    # ends here: seen: .*TriggeredScaleUp for web-
    Then there is no "TriggeredScaleUp" event for deployment "web"

  Scenario: no event of the control plane
    # ends here: seen: .*Scheduled for web-
    Then there is no "Scheduled" event

  Scenario: no event for a misspelt object
    # ends here: seen: +there is no MachineSet
    Then there is no "Anything" event for MachineSet "b"

  Scenario: accepted
    # ends here: seen: +it was accepted
    Then these objects are rejected with "anything":
      """
      {apiVersion: v1, kind: ConfigMap, metadata: {name: fine}}
      """

  Scenario: rejected for another reason
    # ends here: seen: +it was rejected with: .*RFC 1123
    Then these objects are rejected with "quota":
      """
      {apiVersion: v1, kind: ConfigMap, metadata: {name: Not_Fine}}
      """

  Scenario: a missing group is not of size 0
    # ends here: seen: +there is no node group "b" \(there are: a\)
    Then node group "b" has size 0

  Scenario: a missing group has no absences
    # ends here: there is no node group "b"
    Then no machine of "b" has been deleted

  Scenario: a missing deployment has not 0 pods
    # ends here: there is no deployment "api"
    Then deployment "api" has 0 pending pods

  Scenario: a missing container takes no load
    # ends here: has no container "side"
    When container "side" of deployment "web" uses 1 CPU
    Then deployment "web" has 1 replica

  Scenario: a missing host is not powered off
    # ends here: there is no host "spare-0"
    Then host "spare-0" is powered off

  Scenario: a missing group is not slow
    # ends here: there is no node group "b"
    When new nodes of "b" never join
    Then node group "a" has size 1

  Scenario: cordoned nodes
    # ends here: seen: +cordoned nodes 0
    Then node group "a" has 1 cordoned node

  Scenario: annotated machines
    # ends here: seen: +machines with the annotation "k" 0
    Then node group "a" has 1 machine with the annotation "k"

  Scenario: pods in a group
    Given node groups:
      | name | size | min | max |
      | b    | 1    | 1   | 1   |
    # ends here: seen: +running pods in "b" 0
    Then deployment "web" has 1 running pod in node group "b"

  Scenario: a deletion is no eviction
    When deployment "web" is scaled to 0
    # ends here: seen: +none(.|\n)*was deleted, not evicted
    Then 1 pod of deployment "web" has been evicted

  Scenario: a status that nobody wrote
    # ends here: there is no ConfigMap "openshift-machine-api/cluster-autoscaler-status"
    Then the autoscaler's status matches:
      """
      message: null
      """

  Scenario: status
    Given the autoscaler is running
    # ends here: seen: +clusterWide.health.status is "Healthy"
    Then the autoscaler's status matches:
      """
      clusterWide: {health: {status: Unhealthy}}
      """

  Scenario: there are no pods to patch
    Given deployment "web" is scaled to 0
    # ends here: deployment "web" has no pods
    When the pods of deployment "web" are patched with:
      """
      metadata: {labels: {a: b}}
      """
    Then deployment "web" has 0 replicas

  Rule: After a drain

    Background:
      Given node groups:
        | name | size | min | max |
        | b    | 1    | 1   | 1   |
      And the bounds of "a" are changed to 0 and 2
      And the autoscaler is running with:
        | scale-down-utilization-threshold | 0.9 |
        | scale-down-unneeded-time         | 1m  |
      And 2 minutes pass

    Scenario: no eviction
      # ends here: was evicted with 30s to end
      Then no pod of deployment "web" has been evicted

    Scenario: grace period
      # ends here: evicted with 31s to end(.|\n)*was evicted with 30s to end
      Then 1 pod of deployment "web" has been evicted with 31 seconds to end

  Scenario: a host's error
    Given 1 spare bare-metal host with an unreachable IPMI BMC
    # ends here: seen: +registration error: the BMC is unreachable
    Then host "spare-0" has no error

  Scenario: another error than the host's
    Given 1 spare bare-metal host with a Redfish BMC and wrong credentials
    # ends here: seen: +registration error: the BMC refused the credentials
    Then host "spare-0" has a power management error

  Scenario: free hosts
    Given 1 spare bare-metal host with a Redfish BMC
    And all free hosts are taken
    # ends here: seen: +free 0
    Then 1 host is free

  Scenario: no hosts are not 0 free ones
    # ends here: there are no hosts
    Then 0 hosts are free

  Scenario: a host's states in another order
    Given 1 spare bare-metal host with a Redfish BMC
    # ends here: it went through registering, inspecting, preparing, available
    Then host "spare-0" has gone through the states available, inspecting

  Scenario: a boot from elsewhere
    Given 1 spare bare-metal host with a Redfish BMC
    # ends here: it booted from the network
    Then host "spare-0" has booted from virtual media

  Scenario: a boot at another time
    Given 1 spare bare-metal host with a Redfish BMC
    # ends here: it booted from the network while inspecting
    Then host "spare-0" has booted from the network while provisioning

  Scenario: no boot
    Given 1 spare bare-metal host with a Redfish virtual-media BMC
    # ends here: it booted from virtual media
    Then host "spare-0" has not booted from virtual media

  Scenario: a missing host has not failed to boot
    # ends here: there is no host "spare-0"
    Then host "spare-0" has not booted from its disk

  Scenario: a machine's error
    # ends here: seen: +machines with the error "host" 0
    Then node group "a" has 1 machine with the error "host"

  Scenario: another warning
    # ends here: seen: +the warning spec.externalName is ignored
    Then this object would be accepted with the warning "other":
      """
      {apiVersion: v1, kind: Service, metadata: {name: s}, spec: {ports: [{port: 80}], externalName: a.example}}
      """

  Scenario: a warning where none was due
    # ends here: seen: +the warning spec.externalName is ignored
    Then this object would be accepted with no warning:
      """
      {apiVersion: v1, kind: Service, metadata: {name: s}, spec: {ports: [{port: 80}], externalName: a.example}}
      """

  Scenario: a refusal is no warning
    # ends here: seen: +it was rejected with: .*spec.ports
    Then this object would be accepted with the warning "spec.ports":
      """
      {apiVersion: v1, kind: Service, metadata: {name: s}, spec: {}}
      """
