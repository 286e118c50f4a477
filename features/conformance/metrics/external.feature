@profile:resource-metrics @requires:external-metrics
Feature: External metrics describe what is outside the cluster

  Background:
    Given node groups:
      | name | size | min | max | cpu |
      | a    | 1    | 1   | 1   | 64  |
    And a deployment "web" with 1 replica requesting 1 CPU and 100Mi
    And the external metric "queue_length" with the labels "queue=other" is 500

  @id:hpa-external
  Scenario: An HPA follows its own queue up and down, once there is one
    When an HPA for deployment "web" with:
      """
      maxReplicas: 9
      metrics:
        - type: External
          external:
            metric: {name: queue_length, selector: {matchLabels: {queue: mail}}}
            target: {type: AverageValue, averageValue: 10}
      behavior:
        scaleUp: {policies: [{type: Pods, value: 9, periodSeconds: 60}]}
        scaleDown: {stabilizationWindowSeconds: 0}
      """
    Then HPA "web" has had condition ScalingActive False with reason FailedGetExternalMetric
    When the external metric "queue_length" with the labels "queue=mail" is 38
    Then deployment "web" has 4 replicas
    When the external metric "queue_length" with the labels "queue=mail" is 15
    Then the replicas of deployment "web" have been 1, 4, 2

  @id:hpa-to-zero
  Scenario: An empty queue takes the last pod away, and the HPA stays active
    Given the external metric "queue_length" with the labels "queue=mail" is 0
    When an HPA for deployment "web" with:
      """
      minReplicas: 0
      maxReplicas: 9
      metrics:
        - type: External
          external:
            metric: {name: queue_length, selector: {matchLabels: {queue: mail}}}
            target: {type: AverageValue, averageValue: 10}
      behavior:
        scaleUp: {policies: [{type: Pods, value: 9, periodSeconds: 60}]}
        scaleDown: {stabilizationWindowSeconds: 0}
      """
    Then deployment "web" has 0 replicas
    And HPA "web" has condition ScalingActive True with reason ValidMetricFound
    When the external metric "queue_length" with the labels "queue=mail" is 15
    Then the replicas of deployment "web" have been 1, 0, 2

  @id:external-selects
  Scenario: A selector picks the series
    When the external metric "queue_length" with the labels "queue=mail, zone=a" is 30
    And the external metric "queue_length" with the labels "queue=mail, zone=b" is 250m
    Then the reply to "/apis/external.metrics.k8s.io/v1beta1/namespaces/default/queue_length?labelSelector=queue in (mail)" matches:
      """
      items:
        - {metricName: queue_length, metricLabels: {zone: a}, value: 30}
        - {metricName: queue_length, metricLabels: {zone: b}, value: 0.25}
      """
    And the reply to "/apis/external.metrics.k8s.io/v1beta1/namespaces/default/queue_length?labelSelector=queue in (mail)" lists 2 items
    And the reply to "/apis/external.metrics.k8s.io/v1beta1/namespaces/default/other" has the status 404

  @requires:withheld-samples @id:external-nan
  Scenario: A sum that would lack a part is not served
    Given the reply to "/apis/external.metrics.k8s.io/v1beta1/namespaces/default/queue_length" lists 1 item
    When the external metric "queue_length" with the labels "queue=mail" is NaN
    Then the reply to "/apis/external.metrics.k8s.io/v1beta1/namespaces/default/queue_length" has the status 404
