@bug:kubernetes/autoscaler#5418 @requires:backoff @requires:expanders
Feature: A Machine that gets no provider id is given up like any other

  A pod waited for good on a Machine that never got a provider id. The autoscaler did
  not count it as unregistered, so its provision time never ran out.

  @catches:no-provider-id-never-overdue
  Scenario: The other group grows after the provision time
    # symptom: ^size 1$
    Given machine sets on AWS:
      | name  | size | min | max | cpu |
      | small | 1    | 1   | 3   | 4   |
      | large | 1    | 1   | 3   | 5   |
    And a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
    And new nodes of "small" never launch
    And the autoscaler is running with:
      | expander                            | least-waste |
      | max-node-provision-time             | 10m         |
      | initial-node-group-backoff-duration | 30m         |
    When deployment "web" is scaled to 3
    Then node group "small" has 1 machine in phase Provisioning
    And node group "large" has size 1 for the next 3 minutes
    And node group "large" has size 2 within 12 minutes
    And deployment "web" has 3 running pods
