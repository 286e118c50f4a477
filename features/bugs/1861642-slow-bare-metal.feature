@bug:1861642 @founding
Feature: Slow bare-metal machines get time to join

  Each new bare-metal Machine was deleted before it joined, and then another was
  made. Imaging a host can take longer than the 15 minutes that the autoscaler
  waits for a node, and a ClusterAutoscaler had no way to raise that limit.

  Background:
    Given machine sets on bare metal:
      | name   | size | min | max |
      | worker | 2    | 2   | 3   |
    And a deployment "hog" with 2 replicas requesting 500m CPU and 12Gi

  @catches:provision-time-not-exposed @profile:operator @core @id:operator-provision-time
  Scenario: With a 60-minute limit, a 40-minute host joins
    # symptom: Machine worker-\w+ was deleted
    Given 1 spare bare-metal host with a Redfish BMC
    And new nodes of "worker" take 40 minutes to join
    And a ClusterAutoscaler with:
      """
      maxNodeProvisionTime: 60m
      """
    When deployment "hog" is scaled to 5
    Then no machine of "worker" has been deleted
    And node group "worker" has 2 ready nodes for the next 35 minutes
    And a machine of "worker" has gone through the phases Provisioning, Provisioned, Running within 15 minutes
    And host "spare-0" is powered on
    And deployment "hog" has 3 running pods

  @catches:provision-time-not-exposed
  Scenario: The limit reaches the autoscaler's arguments
    # symptom: its arguments are
    When a ClusterAutoscaler with:
      """
      maxNodeProvisionTime: 60m
      """
    Then the autoscaler has the argument "--max-node-provision-time=60m"

  @timer:max-node-provision-time
  Scenario: With the default limit, the Machine is deleted after 15 minutes and its host is freed
    Given 1 spare bare-metal host with a Redfish BMC
    And new nodes of "worker" take 40 minutes to join
    And a ClusterAutoscaler with:
      """
      {}
      """
    When deployment "hog" is scaled to 5
    And 5 minutes pass
    # With no pod pending, no second Machine claims the freed host.
    And deployment "hog" is scaled to 2
    Then 1 machine of "worker" has been deleted within 11 minutes, but not before 9m30s
    And host "spare-0" is in state available
    And host "spare-0" is powered off

  Scenario: A Machine waits for a host
    Given a ClusterAutoscaler with:
      """
      maxNodeProvisionTime: 60m
      """
    When deployment "hog" is scaled to 5
    Then node group "worker" has 1 machine in phase Provisioning
    And node group "worker" has 1 machine in phase Provisioning for the next 5 minutes
    When 1 spare bare-metal host with a Redfish BMC
    Then node group "worker" has 3 ready nodes
    And host "spare-0" is in state provisioned
    And no machine of "worker" has been deleted

  Scenario: A malformed limit is refused
    Then these objects are rejected with "spec.maxNodeProvisionTime: Invalid value":
      """
      apiVersion: autoscaling.openshift.io/v1
      kind: ClusterAutoscaler
      metadata:
        name: default
      spec:
        maxNodeProvisionTime: an hour
      """
