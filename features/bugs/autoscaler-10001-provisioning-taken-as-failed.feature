@bug:kubernetes/autoscaler#10001
Feature: A Machine that is still being provisioned is not taken as failed

  The autoscaler deleted a Machine that only waited for a host. It took any Machine
  with a failure message for a failed one, whatever its phase was.

  @catches:any-failure-message-is-final
  Scenario: A Machine with a passing error is kept, and joins
    # symptom: was deleted in phase Provisioning
    Given Cluster API node groups:
      | name | size | min | max | kind       | version |
      | a    | 1    | 1   | 3   | MachineSet | v1beta1 |
    And new Cluster API machines of "a" report "No host is free" until they have a server
    And new nodes of "a" take 3 minutes to join
    And the autoscaler is running
    When a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
    Then no machine of "a" has been deleted for the next 4 minutes
    And deployment "web" has 2 running pods
    And node group "a" has size 2
