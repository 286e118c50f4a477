@bug:kubernetes/kubernetes#127193
Feature: One pod that lacks a container's metrics does not stop the HPA

  An HPA on one container gave up as soon as any pod's metrics lacked that
  container, however loaded the others were. Such a pod is now one with missing
  metrics: idle when scaling up. Kubernetes 1.32 has the bug, and 1.33 has not.

  @fails-on-kubernetes:1.32
  Scenario: Three busy pods of four are enough to scale up
    # symptom: container app not present in metrics
    Given node groups:
      | name | size | min | max | cpu |
      | a    | 1    | 1   | 1   | 16  |
    And a deployment "web" with 4 replicas requesting 1 CPU and 100Mi, and this pod spec:
      """
      containers: [{name: proxy, image: proxy}]
      """
    And container "app" of 3 pods of deployment "web" uses 1 CPU
    And the samples of container "app" of 1 pod of deployment "web" are missing
    And the metrics API lists 3 pods of deployment "web" with container "app" within 10 minutes
    And the metrics API lists 4 pods of deployment "web" with container "proxy"
    When an HPA for deployment "web" with:
      """
      maxReplicas: 10
      metrics:
        - type: ContainerResource
          containerResource: {container: app, name: cpu, target: {type: Utilization, averageUtilization: 50}}
      """
    Then HPA "web" has condition ScalingActive True with reason ValidMetricFound
    And the replicas of deployment "web" have been 4, 6
