@bare-metal
Feature: Scaling on bare metal, where hosts and their BMCs fail

  A Machine on bare metal is only a claim on a host. The autoscaler must wait for
  one that is coming, ask for no second, and give up on one that never comes.

  Background:
    Given machine sets on bare metal:
      | name   | size | min | max |
      | worker | 1    | 1   | 3   |
    And a deployment "web" with 1 replica requesting 3 CPU and 1Gi

  Rule: A host is switched and booted through its BMC

    @timer:scale-down-unneeded-time
    Scenario Outline: A host with <bmc> is provisioned for a pod, and freed after it
      Given 1 spare bare-metal host with <bmc>
      And the autoscaler is running with:
        | scale-down-unneeded-time   | 2m |
        | scale-down-delay-after-add | 2m |
      And host "spare-0" is powered off
      When deployment "web" is scaled to 2
      Then deployment "web" has 2 running pods
      And host "spare-0" is powered on
      And host "spare-0" has booted from <installer> while provisioning
      And host "spare-0" has booted from its disk
      When deployment "web" is scaled to 1
      Then 1 machine of "worker" has been deleted
      And 1 host is free

      Examples:
        | bmc                         | installer     |
        | a Redfish BMC on IPv6       | the network   |
        | a Redfish virtual-media BMC | virtual media |
        | an IPMI BMC                 | the network   |
        | an IPMI BMC on IPv6         | the network   |

  Rule: A host whose BMC cannot be used is not claimed

    Scenario Outline: The Machine takes the sound host, and not the one with <flaw>
      Given 1 spare bare-metal host with <flaw>
      And 1 spare bare-metal host with a Redfish BMC
      And the autoscaler is running
      When deployment "web" is scaled to 2
      Then deployment "web" has 2 running pods
      And host "spare-1" is in state provisioned
      And host "spare-0" is in state registering
      And host "spare-0" has a registration error
      And host "spare-0" is powered off

      Examples:
        | flaw                                |
        | an unreachable Redfish BMC          |
        | an unreachable IPMI BMC             |
        | a Redfish BMC and wrong credentials |
        | an IPMI BMC and wrong credentials   |

    Scenario: The waiting Machine gets the host once its credentials are mended
      Given 1 spare bare-metal host with a Redfish BMC and wrong credentials
      And the autoscaler is running
      When deployment "web" is scaled to 2
      Then node group "worker" has 1 machine with the error "No available BareMetalHost"
      When host "spare-0" is given the right credentials
      Then deployment "web" has 2 running pods
      And host "spare-0" has no error
      And node group "worker" has size 2

    Scenario: An available host whose BMC is lost is passed over
      Given 2 spare bare-metal hosts with Redfish BMCs
      And the autoscaler is running
      And the BMC of host "spare-0" becomes unreachable
      And host "spare-0" has a power management error
      When deployment "web" is scaled to 2
      Then deployment "web" has 2 running pods
      And host "spare-1" is in state provisioned
      And host "spare-0" is powered off

  Rule: A Machine that is on its way is awaited

    Scenario: A host that is still being inspected is claimed when that is over
      Given the autoscaler is running with:
        | max-node-provision-time | 40m |
      And new hosts take 15 minutes to inspect
      And 1 spare bare-metal host with a Redfish BMC
      When deployment "web" is scaled to 2
      Then host "spare-0" is in state inspecting for the next 8 minutes
      And node group "worker" has 1 machine in phase Provisioning
      And deployment "web" has 2 running pods within 12 minutes
      And node group "worker" has size 2
      And no machine of "worker" has been deleted

    Scenario: A host that fails to provision once is wiped and tried again
      Given 1 spare bare-metal host with a Redfish BMC
      And host "spare-0" cannot be provisioned
      And the autoscaler is running with:
        | max-node-provision-time | 30m |
      When deployment "web" is scaled to 2
      Then host "spare-0" has gone through the states provisioning, deprovisioning within 8 minutes
      When host "spare-0" can be provisioned again
      Then deployment "web" has 2 running pods within 10 minutes
      And node group "worker" has size 2
      And no machine of "worker" has been deleted

    Scenario: A node keeps its pods while its BMC is unreachable
      Given the autoscaler is running
      When the BMC of host "worker-host-0" becomes unreachable
      Then host "worker-host-0" has a power management error
      And node group "worker" has 1 ready node for the next 10 minutes
      And node group "worker" has size 1
      And no machine of "worker" has been deleted

  Rule: A Machine that never comes is given up

    Background:
      Given the autoscaler is running with:
        | max-node-provision-time | 12m |

    Scenario: No host is free
      Given 1 spare bare-metal host with a Redfish BMC
      And all free hosts are taken
      When deployment "web" is scaled to 2
      Then node group "worker" has 1 machine with the error "No available BareMetalHost"
      And at least 1 machine of "worker" has been deleted within 15 minutes
      And node group "worker" has 1 machine in phase Running
      And host "spare-0" is powered off

    Scenario: An externally provisioned host is not free
      Given 1 spare bare-metal host with a Redfish BMC
      And host "spare-0" is patched with:
        """
        spec: {externallyProvisioned: true, online: true}
        """
      When deployment "web" is scaled to 2
      Then at least 1 machine of "worker" has been deleted within 15 minutes
      And host "spare-0" is in state externally provisioned
      And host "spare-0" is powered on
      And deployment "web" has 1 pending pod

    Scenario: Its host never provisions, and is freed
      Given 1 spare bare-metal host with a Redfish BMC
      And host "spare-0" cannot be provisioned
      When deployment "web" is scaled to 2
      Then no machine of "worker" has been deleted for the next 8 minutes
      When deployment "web" is scaled to 1
      Then 1 machine of "worker" has been deleted within 7 minutes
      And 1 host is free within 10 minutes
      And host "spare-0" has not booted from its disk

    Scenario: Its BMC is lost during imaging, so its host never boots
      Given 1 spare bare-metal host with a Redfish BMC
      And new nodes of "worker" take 10 minutes to join
      And deployment "web" is scaled to 2
      And host "spare-0" has gone through the state provisioning
      When the BMC of host "spare-0" becomes unreachable
      Then host "spare-0" has a provisioning error
      And at least 1 machine of "worker" has been deleted within 15 minutes
      And deployment "web" has 1 pending pod
      And host "spare-0" has not booted from its disk

  Rule: A host that goes away is replaced

    Scenario: A node whose host is switched off loses its pod to a new one
      Given 1 spare bare-metal host with a Redfish BMC
      And the autoscaler is running
      When host "worker-host-0" is patched with:
        """
        spec: {online: false}
        """
      Then host "worker-host-0" is powered off
      And host "spare-0" is in state provisioned within 25 minutes
      And node group "worker" has 1 ready node
      And deployment "web" has 1 running pod
