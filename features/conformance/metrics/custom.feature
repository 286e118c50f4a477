@profile:resource-metrics @requires:custom-metrics
Feature: Custom metrics describe pods and other objects

  Background:
    Given node groups:
      | name | size | min | max | cpu |
      | a    | 1    | 1   | 1   | 64  |
    And a deployment "web" with 2 replicas requesting 1 CPU and 100Mi
    And this object:
      """
      {apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}}
      """

  @id:hpa-pods-metric
  Scenario: An HPA follows a metric of its pods, once there is one
    When an HPA for deployment "web" with:
      """
      maxReplicas: 9
      metrics:
        - type: Pods
          pods: {metric: {name: requests}, target: {type: AverageValue, averageValue: 10}}
      """
    Then HPA "web" has had condition ScalingActive False with reason FailedGetPodsMetric
    When deployment "web" has a total load of 38 in the custom metric "requests"
    Then the replicas of deployment "web" have been 2, 4

  @id:hpa-object-metric
  Scenario: An HPA follows a metric of another object, once there is one
    When an HPA for deployment "web" with:
      """
      maxReplicas: 9
      metrics:
        - type: Object
          object:
            describedObject: {apiVersion: v1, kind: Service, name: web}
            metric: {name: hits}
            target: {type: AverageValue, averageValue: 100}
      """
    Then HPA "web" has had condition ScalingActive False with reason FailedGetObjectMetric
    When the custom metric "hits" of Service "web" is 280
    Then the replicas of deployment "web" have been 2, 3

  @id:custom-selects
  Scenario: A selector picks the pods, and each has its own value
    Given a deployment "other" with 1 replica requesting 1 CPU and 100Mi
    And the custom metric "requests" is 7 in the pods of deployment "other"
    When the custom metric "requests" is 10 in the pods of deployment "web"
    And the custom metric "requests" is 1500m in 1 pod of deployment "web"
    Then the reply to "/apis/custom.metrics.k8s.io/v1beta2/namespaces/default/pods/*/requests?labelSelector=app=web" matches:
      """
      items:
        - {describedObject: {kind: Pod, namespace: default}, metric: {name: requests}, value: 10}
        - {value: 1.5}
      """
    And the reply to "/apis/custom.metrics.k8s.io/v1beta2/namespaces/default/pods/*/requests?labelSelector=app=web" lists 2 items
    And the reply to "/apis/custom.metrics.k8s.io/v1beta2/namespaces/default/pods/*/other" has the status 404

  @id:custom-object
  Scenario: An object's value is served until its series ends
    When the custom metric "hits" of Service "web" is 280
    Then the reply to "/apis/custom.metrics.k8s.io/v1beta2/namespaces/default/services/web/hits" matches:
      """
      items: [{describedObject: {kind: Service, name: web}, value: 280}]
      """
    When the custom metric "hits" of Service "web" is missing
    Then the reply to "/apis/custom.metrics.k8s.io/v1beta2/namespaces/default/services/web/hits" has the status 404
