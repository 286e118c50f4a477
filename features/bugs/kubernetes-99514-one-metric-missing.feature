@bug:kubernetes/kubernetes#99514
Feature: An HPA does not scale down while one of its metrics cannot be read

  An HPA with two metrics scaled down on one of them while the other could not be read.
  That one might have asked for every pod.

  @fails-on-kubernetes:1.20
  Scenario: An idle deployment keeps its pods until the external metric is back
    # symptom: ^replicas 1$
    Given node groups:
      | name | size | min | max | cpu |
      | a    | 1    | 1   | 1   | 16  |
    And a deployment "web" with 3 replicas requesting 1 CPU and 100Mi
    And container "app" of deployment "web" uses 100m CPU
    And the metrics of deployment "web" show container "app" using 100m CPU
    And the external metric "queue_length" is missing
    When an HPA for deployment "web" with:
      """
      maxReplicas: 5
      metrics:
        - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}}
        - {type: External, external: {metric: {name: queue_length}, target: {type: AverageValue, averageValue: 10}}}
      behavior:
        scaleDown: {stabilizationWindowSeconds: 0}
      """
    Then deployment "web" has 3 replicas for the next 3 minutes
    When the external metric "queue_length" is 5
    Then deployment "web" has 1 replica
