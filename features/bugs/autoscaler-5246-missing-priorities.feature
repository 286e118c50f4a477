@bug:kubernetes/autoscaler#5246 @requires:expanders
Feature: The priority expander does without its ConfigMap

  With the priority expander's ConfigMap missing, no group ever grew. The
  expander discarded every option, where it should have passed them all on.

  @catches:no-priorities-no-options
  Scenario: One of two groups grows all the same
    # symptom: ^total size 2$
    Given node groups:
      | name | size | min | max |
      | a    | 1    | 1   | 3   |
      | b    | 1    | 1   | 3   |
    And the autoscaler is running with:
      | expander | priority |
    When a deployment "web" with 3 replicas requesting 3 CPU and 1Gi
    Then the node groups have a total size of 3
    And deployment "web" has 3 running pods
