@bug:kubernetes/kubernetes#112178
Feature: Missing metrics do not deepen a scale-down when the target is above 100%

  With a target above 100%, an HPA scaled down too far while some pods had no metrics.
  It took those to use 100% of their request, where it must assume the target.

  @fails-on-kubernetes:1.25
  Scenario: Five pods at half the target and five silent ones become eight
    # symptom: ^replicas \[10, 5
    Given node groups:
      | name | size | min | max | cpu |
      | a    | 1    | 1   | 1   | 16  |
    And a deployment "web" with 10 replicas requesting 1 CPU and 100Mi
    And container "app" of deployment "web" uses 100Mi memory
    And the samples of 5 pods of deployment "web" are missing
    And the metrics API lists 5 pods of deployment "web" within 10 minutes
    And the metrics of deployment "web" show container "app" using 100Mi memory or nothing
    When an HPA for deployment "web" with:
      """
      maxReplicas: 10
      metrics: [{type: Resource, resource: {name: memory, target: {type: Utilization, averageUtilization: 200}}}]
      behavior:
        scaleDown: {stabilizationWindowSeconds: 0}
      """
    Then the replicas of deployment "web" have been 10, 8 and so on
