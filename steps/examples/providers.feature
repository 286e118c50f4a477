Feature: An example of every step on hosts and on the providers

  `plimsoll steps` shows these lines, and the tests run them.

  Scenario: A host is provisioned
    Given machine sets on bare metal:
      | name | size | min | max |
      | a    | 0    | 0   | 3   |
    And new hosts take 20 minutes to inspect
    And 2 spare bare-metal hosts with Redfish BMCs
    And 20 minutes pass
    Then host "spare-0" is in state available
    And 2 hosts are free
    When Machines see the hosts 5 seconds late
    And MachineSet "a" is patched with:
      """
      spec: {replicas: 2}
      """
    Then host "spare-0" has gone through the states provisioning, provisioned
    And host "spare-0" has booted from the network
    And host "spare-0" is powered on

  @no-autoscaler
  Scenario: No host is to be had
    Given machine sets on bare metal:
      | name | size | min | max |
      | a    | 0    | 0   | 3   |
    And 2 spare bare-metal hosts with Redfish BMCs
    And 2 hosts are free
    When host "spare-0" is given wrong credentials
    Then host "spare-0" has a registration error
    When the BMC of host "spare-0" becomes unreachable
    And host "spare-0" cannot be provisioned
    And all free hosts are taken
    And MachineSet "a" is patched with:
      """
      spec: {replicas: 1, template: {metadata: {annotations: {key: value}}}}
      """
    Then node group "a" has 1 machine in phase Provisioning
    And node group "a" has 1 machine with the annotation "key"
    And node group "a" has 1 machine with the error "No available BareMetalHost"

  Scenario: AWS refuses calls
    Given AWS auto scaling groups:
      | name | size | min | max |
      | a    | 1    | 1   | 3   |
    And AWS throttles DescribeAutoScalingGroups calls above 3 a minute
    And AWS fails every SetDesiredCapacity call with AccessDenied
    And AWS answers SetDesiredCapacity calls again
    And AWS throttles the next 2 SetDesiredCapacity calls
    And the autoscaler is running
    When a deployment "web" with 6 replicas requesting 3 CPU and 1Gi
    Then AWS has received 3 SetDesiredCapacity calls

  @no-autoscaler
  Scenario: Instances are held up
    Given AWS auto scaling groups:
      | name | size | min | max |
      | a    | 1    | 1   | 3   |
    And AWS has no capacity for "a"
    When an instance of "a" vanishes
    Then node group "a" has 0 instances in state Pending
    When a launch hook on "a" that continues after 10 minutes
    And AWS has capacity for only 2 more instances of "a"
    Then node group "a" has 1 instance in state Pending:Wait
    When the lifecycle actions of "a" are completed
    Then node group "a" has 1 instance in state InService
    When instances of "a" are held in state Pending
    And new nodes of "a" never join
    And the bounds of "a" are changed to 2 and 5
    Then node group "a" has 1 instance in state Pending for the next 10 minutes
    And AWS has received no SetDesiredCapacity call

  @no-autoscaler
  Scenario: A host comes from a manifest
    Given this object:
      """
      apiVersion: metal3.io/v1alpha1
      kind: BareMetalHost
      metadata: {name: u7}
      spec:
        online: true
        bmc: {address: "redfish://bmc.invalid/redfish/v1/Systems/1", credentialsName: theirs}
      """
    When host "u7" is given a simulated BMC
    Then host "u7" is in state available

  @no-autoscaler
  Scenario: Machines fail
    Given machine sets on AWS:
      | name | size | min | max |
      | a    | 1    | 0   | 3   |
    And new nodes of "a" fail after 3 minutes
    And machines of "a" cannot be deleted
    When 1 machine of "a" fails
    And MachineSet "a" is patched with:
      """
      spec: {replicas: 2}
      """
    Then node group "a" has 2 machines in phase Failed

  @no-autoscaler
  Scenario: A protected spot instance is interrupted all the same
    Given AWS auto scaling groups:
      | name | size | min | max | spot |
      | a    | 1    | 1   | 3   | 100% |
    And instances of "a" are protected from scale-in
    And the launch template of "a" is updated
    When 1 spot instance of "a" is interrupted
    Then node group "a" has 0 ready nodes within 3 minutes

  @no-autoscaler
  Scenario: A Machine of Cluster API waits for its server
    Given Cluster API node groups:
      | name | size | min | max | kind        | version |
      | a    | 1    | 0   | 3   | MachinePool | v1beta1 |
    And new nodes of "a" take 10 minutes to join
    And new Cluster API machines of "a" report "No host is free" until they have a server
    When the Cluster API machines of "a" are patched with:
      """
      metadata: {annotations: {cluster.x-k8s.io/delete-machine: "yes"}}
      """
    And MachinePool "a" is scaled to 2
    Then node group "a" has 1 Cluster API machine in phase Provisioning
    And node group "a" has 1 machine marked for deletion

  Scenario: A group of either API has an option of its own
    Given node groups made of Machines:
      | name | size | min | max |
      | a    | 1    | 0   | 3   |
    And node group "a" is annotated with "autoscaling-options-scaledownunneededtime=1m"
    And the autoscaler is running
    Then node group "a" has 0 ready nodes within 3 minutes
    And node group "a" has 0 machines marked for deletion
