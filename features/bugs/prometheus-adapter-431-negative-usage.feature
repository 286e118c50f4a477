@bug:kubernetes-sigs/prometheus-adapter#431
Feature: No usage is negative

  The metrics API showed a negative use of CPU. A rate had come out below zero, as one
  can when a counter falls, and was passed on as it was.

  @catches:falling-counter-trusted
  Scenario: A counter that falls yields zero or nothing
    # symptom: with the cpu value -
    Given node groups:
      | name | size | min | max | cpu |
      | a    | 1    | 1   | 1   | 16  |
    And a deployment "web" with 1 replica requesting 1 CPU and 100Mi
    And container "app" of deployment "web" uses 500m CPU
    And the metrics of deployment "web" show container "app" using 500m CPU
    When the samples of deployment "web" are falling
    Then the metrics of deployment "web" show container "app" using at most 500m CPU or nothing for the next 2 minutes
    And the metrics of deployment "web" show container "app" using 0 CPU or nothing within 10 minutes
