@profile:resource-metrics
Feature: Load moves pods, and pods move nodes

  The load rises, the HPA adds pods, they find no room, and the autoscaler adds
  nodes. When the load falls, first the pods go, and then the nodes.

  @core @id:chain-cpu
  Scenario: A web service under CPU load
    Given node groups:
      | name | size | min | max |
      | a    | 1    | 1   | 5   |
    And new nodes of "a" take 5 minutes to join
    And a deployment "web" with 1 replica requesting 1500m CPU and 1Gi
    And the autoscaler is running with:
      | scale-down-unneeded-time | 1m |
    And an HPA for deployment "web" with 1 to 4 replicas targeting 50% CPU
    When deployment "web" has a total load of 3 CPU
    Then deployment "web" has 2 pending pods
    And deployment "web" has 4 running pods
    When deployment "web" has a total load of 100m CPU
    Then node group "a" has size 1 within 20 minutes
    And deployment "web" has 1 replica

  @requires:external-metrics @requires:scale-from-zero @id:chain-from-zero
  Scenario: Workers of a queue, from no pod and no node
    Given node groups:
      | name | size | min | max |
      | a    | 0    | 0   | 5   |
    And new nodes of "a" take 5 minutes to join
    And a deployment "worker" with 0 replicas requesting 3 CPU and 1Gi
    And the autoscaler is running with:
      | scale-down-unneeded-time | 1m |
    And an HPA for deployment "worker" with:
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
    When the external metric "queue_length" with the labels "queue=mail" is 15
    Then deployment "worker" has 2 pending pods
    And deployment "worker" has 2 running pods
    When the external metric "queue_length" with the labels "queue=mail" is 0
    Then node group "a" has size 0 within 20 minutes
    And the replicas of deployment "worker" have been 0, 2, 0

  @requires:custom-metrics @requires:gpus @id:chain-gpu
  Scenario: A model server on GPU nodes, by its requests in flight
    Given node groups:
      | name | size | min | max | gpu | labels                                                       |
      | cpu  | 1    | 1   | 5   | 0   |                                                              |
      | gpu  | 1    | 1   | 5   | 1   | cluster-api/accelerator=t4, k8s.amazonaws.com/accelerator=t4 |
    And new nodes of "gpu" take 5 minutes to join
    And a deployment "model" with 1 replica requesting 100m CPU and 1Gi, and this pod spec:
      """
      containers: [{name: app, resources: {limits: {nvidia.com/gpu: 1}}}]
      """
    And the autoscaler is running with:
      | scale-down-unneeded-time | 1m |
    And an HPA for deployment "model" with:
      """
      maxReplicas: 9
      metrics:
        - type: Pods
          pods: {metric: {name: in_flight}, target: {type: AverageValue, averageValue: 10}}
      """
    When deployment "model" has a total load of 28 in the custom metric "in_flight"
    Then deployment "model" has 2 pending pods
    And deployment "model" has 3 running pods in node group "gpu"
    When deployment "model" has a total load of 2 in the custom metric "in_flight"
    Then the node groups have a total size of 2 within 20 minutes
    And the replicas of deployment "model" have been 1, 3, 1
