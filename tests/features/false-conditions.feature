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
    # ends here: running pods 1\nstuck: +pod web-\S+ is Pending: .*1 Insufficient cpu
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

  Scenario: matches
    # ends here: seen: +spec.replicas is 1
    Then MachineSet "a" matches:
      """
      spec: {replicas: 2}
      """

  Scenario: matches of a missing object
    Given the autoscaler is running
    When MachineSet "a" is deleted
    # ends here: seen: +there is no MachineSet "openshift-machine-api/a"
    Then MachineSet "a" matches:
      """
      spec: null
      """

  Scenario: a deleted group is not of size 0
    Given the autoscaler is running
    When MachineSet "a" is deleted
    # ends here: seen: +there is no node group "a"
    Then node group "a" has size 0

  Scenario: an empty list
    # ends here: seen: +spec.taints is \[
    Then Node "control-plane" matches:
      """
      spec: {taints: []}
      """

  Scenario: exists
    When MachineSet "a" is deleted
    # ends here: seen: +it does not exist
    Then MachineSet "a" exists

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
    Then the autoscaler log contains "No room at all"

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

  Scenario: no event, with the kind as the API spells it
    Given the autoscaler is running
    When deployment "web" is scaled to 2
    # ends here: seen: .*TriggeredScaleUp for web-
    Then there is no "TriggeredScaleUp" event for Deployment "web"

  Scenario: no event for another kind of workload
    Given the autoscaler is running
    When this object:
      """
      apiVersion: apps/v1
      kind: ReplicaSet
      metadata: {name: db}
      spec:
        selector: {matchLabels: {app: db}}
        template:
          metadata: {labels: {app: db}}
          spec: {containers: [{name: db, image: db, resources: {requests: {cpu: 3}}}]}
      """
    # ends here: seen: .*TriggeredScaleUp for db-
    Then there is no "TriggeredScaleUp" event for ReplicaSet "db"

  Scenario: an absence is watched after a later action too
    Given the autoscaler is running
    # ends here: seen: .*TriggeredScaleUp for web-
    Then there is no "TriggeredScaleUp" event
    When 1 minute passes
    And deployment "web" is scaled to 2

  Scenario: no event of the control plane
    # ends here: seen: .*Scheduled for web-
    Then there is no "Scheduled" event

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

  Scenario: status
    Given the autoscaler is running
    # ends here: seen: +clusterWide.health.status is "Healthy"
    Then the autoscaler's status matches:
      """
      clusterWide: {health: {status: Unhealthy}}
      """

  Scenario: never more nodes, by the size
    Given new nodes of "a" never join
    When MachineSet "a" is scaled to 2
    # ends here: more than 1 nodes(?s).*size 2
    Then node group "a" never has more than 1 node

  Scenario: never fewer nodes, by the nodes alone
    When 1 machine of "a" fails
    And MachineSet "a" is scaled to 2
    And MachineSet "a" is scaled to 1
    And 5 minutes pass
    # ends here: fewer than 1 nodes(?s).*nodes 0
    Then node group "a" never has fewer than 1 node

  Scenario: the pods of another workload with the same labels
    Given this object:
      """
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: web}
      spec:
        replicas: 0
        selector: {matchLabels: {app: web}}
        template: {metadata: {labels: {app: web}}, spec: {containers: [{name: c, image: c}]}}
      """
    # ends here: seen: +running pods 0
    Then StatefulSet "web" has 1 running pod

  Scenario: terminating pods
    # ends here: seen: +terminating pods 0
    Then deployment "web" has 1 terminating pod

  Scenario: a failed pod is not a finished one
    When 1 pod of deployment "web" fails
    # ends here: seen: +finished pods 0
    Then deployment "web" has 1 finished pod

  Scenario: never fewer nodes, in a group that has never had them
    Given new nodes of "a" never join
    When MachineSet "a" is scaled to 2
    # ends here: fewer than 2 nodes
    Then node group "a" never has fewer than 2 nodes

  Scenario: the pods of another deployment that the selector matches
    Given this object:
      """
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: canary}
      spec:
        selector: {matchLabels: {app: web, track: canary}}
        template: {metadata: {labels: {app: web, track: canary}}, spec: {containers: [{name: c, image: c}]}}
      """
    # ends here: seen: +running pods 1
    Then deployment "web" has 2 running pods

  Scenario: a group that grows too little for the pods of a bypassed scheduler
    Given a deployment "batch" with 3 replicas requesting 3 CPU and 1Gi, and this pod spec:
      """
      schedulerName: batch
      """
    And the autoscaler is running with:
      | bypassed-scheduler-names | batch |
    # ends here: seen: +size 2
    Then node group "a" has size 4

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

  Scenario: a host that is stuck says why
    Given 1 spare bare-metal host with an unreachable IPMI BMC
    # ends here: stuck: +host spare-0 is registering, with a registration error: the BMC is unreachable
    Then host "spare-0" is in state available

  Scenario: another error than the host's
    Given 1 spare bare-metal host with a Redfish BMC and wrong credentials
    # ends here: seen: +registration error: the BMC refused the credentials
    Then host "spare-0" has a power management error

  Scenario: free hosts
    Given 1 spare bare-metal host with a Redfish BMC
    And all free hosts are taken
    # ends here: seen: +free 0
    Then 1 host is free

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
