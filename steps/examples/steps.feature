Feature: An example of every step

  `plimsoll steps` shows these lines, and the tests run them.

  Scenario: A group grows
    Given node groups:
      | name | size | min | max | cpu | memory |
      | a    | 1    | 1   | 3   | 8   | 32Gi   |
    And new nodes of "a" take 40 minutes to join
    And the autoscaler is running with:
      | max-node-provision-time | 1h |
    When a deployment "web" with 6 replicas requesting 3 CPU and 1Gi
    Then node group "a" has size 3
    And deployment "web" has 2 running pods in node group "a"
    And the autoscaler's status matches:
      """
      clusterWide: {scaleUp: {status: InProgress}}
      """
    When 20 minutes pass
    And 20 minutes pass
    Then node group "a" has 3 ready nodes
    And deployment "web" has 6 running pods
    And a machine of "a" has gone through the phases Provisioning, Provisioned, Running
    When deployment "web" is scaled to 40
    And the autoscaler restarts
    Then there is a "NotTriggerScaleUp" event
    And there is no "ScaleDown" event
    And no machine of "a" has been deleted
    And no pod of deployment "web" has been evicted
    And the autoscaler log contains "Starting main loop"
    And the autoscaler log does not contain "Failed to scale up"

  @no-autoscaler
  Scenario: Nodes change, and a Machine is drained
    Given machine sets on AWS:
      | name | size | min | max | cpu | zone       |
      | a    | 1    | 0   | 3   | 8   | us-east-1a |
      | b    | 4    | 0   | 4   | 1   | us-east-1b |
    And a deployment "web" with 6 replicas requesting 3 CPU and 1Gi, and this pod spec:
      """
      nodeSelector: {topology.kubernetes.io/zone: us-east-1a}
      """
    And the pods of deployment "web" are patched with:
      """
      metadata: {annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "true"}}
      """
    When the nodes of "a" are patched with:
      """
      spec: {unschedulable: true, taints: [{key: key, effect: NoSchedule}]}
      """
    Then node group "a" has 1 cordoned node
    And node group "a" has 1 node with the taint "key"
    When the nodes of "a" become unready
    Then node group "a" has 0 ready nodes
    When these nodes are changed:
      | node | labels   | state    |
      | b/1  | disk=ssd | cordoned |
    Then node group "b" has 1 cordoned node
    When the nodes of "a" become ready
    And the nodes of "a" cannot be tainted
    And MachineSet "a" is patched with:
      """
      spec: {replicas: 0}
      """
    Then 2 pods of deployment "web" have been evicted
    And 1 machine of "a" has been deleted
    And the node groups have a total size of 4
    And the node groups have sizes:
      | name | size |
      | a    | 0    |
      | b    | 4    |

  Scenario: GPUs come late, and nodes die
    Given node groups:
      | name | size | min | max | gpu |
      | a    | 1    | 1   | 3   | 1   |
    And nodes outside any group:
      | name  | cpu |
      | spare | 1   |
    And new nodes of "a" offer their GPUs 5 minutes after they are ready
    And the autoscaler is running
    When a deployment "web" with 2 replicas requesting 2 CPU and 1Gi, and this pod spec:
      """
      containers: [{name: app, resources: {limits: {nvidia.com/gpu: 1}}}]
      """
    Then node group "a" never has more than 2 nodes
    And deployment "web" has 2 running pods within 10 minutes
    When 1 node of "a" dies
    And Node "spare" dies
    Then node group "a" has 1 ready node
    When the nodes of "a" come back
    Then node group "a" has 2 ready nodes

  Scenario: Another scheduler is at work
    Given node groups:
      | name | size | min | max |
      | a    | 1    | 1   | 1   |
    And a deployment "web" with 1 replica requesting 1 CPU and 1Gi, and this pod spec:
      """
      schedulerName: batch
      """
    When the pods of deployment "web" are nominated to a node of "a"
    Then deployment "web" has 1 pending pod

  Scenario: Pods end
    Given node groups:
      | name | size | min | max |
      | a    | 1    | 1   | 1   |
    And these objects:
      """
      apiVersion: batch/v1
      kind: Job
      metadata: {name: crunch}
      spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: c}]}}}
      ---
      apiVersion: batch/v1
      kind: CronJob
      metadata: {name: report}
      spec:
        schedule: "*/5 * * * *"
        jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: c}]}}}}
      """
    And the pods of CronJob "report" finish after 3 minutes
    And a deployment "web" with 1 replica requesting 1 CPU and 1Gi
    And the pods of deployment "web" take 20 seconds to stop
    When 1 pod of Job "crunch" finishes
    And deployment "web" is scaled to 0
    Then deployment "web" has 1 terminating pod for the next 15 seconds
    And Job "crunch" has 1 finished pod
    And CronJob "report" has 2 finished pods within 14 minutes, but not before 7 minutes

  Scenario: The operator
    Given machine sets on AWS:
      | name | size | min | max |
      | a    | 2    | 1   | 3   |
    And a ClusterAutoscaler with:
      """
      maxNodeProvisionTime: 60m
      """
    Then the autoscaler has the argument "--max-node-provision-time=60m"
    When the bounds of "a" are changed to 2 and 5
    Then MachineSet "a" matches:
      """
      metadata:
        annotations: {machine.openshift.io/cluster-api-autoscaler-node-group-max-size: "5"}
      """
    When ClusterAutoscaler "default" is deleted
    Then MachineSet "a" exists

  Scenario: Objects
    Given the cluster's platform is "Azure"
    And the operator is running
    And the objects in "budget.yaml"
    And these objects:
      """
      apiVersion: scheduling.k8s.io/v1
      kind: PriorityClass
      metadata: {name: low}
      value: -20
      """
    Then PriorityClass "low" exists
    And PodDisruptionBudget "web" exists

  Scenario: Webhooks
    Given the operator is running with its webhooks
    Then these objects are rejected with "Invalid value":
      """
      apiVersion: autoscaling.openshift.io/v1
      kind: ClusterAutoscaler
      metadata: {name: default}
      spec: {maxNodeProvisionTime: an hour}
      """
    And these objects would be accepted with the warning "nvidia.com/gpu":
      """
      apiVersion: autoscaling.openshift.io/v1
      kind: ClusterAutoscaler
      metadata: {name: default}
      spec: {resourceLimits: {gpus: [{type: nvidia.com/gpu, min: 0, max: 1}]}}
      """
    And ClusterAutoscaler "default" does not exist

  Scenario: The metrics API
    Given node groups:
      | name | size | min | max |
      | a    | 2    | 2   | 2   |
    And a deployment "web" with 3 replicas requesting 1 CPU and 1Gi, and this pod spec:
      """
      initContainers: [{name: init, image: init}]
      """
    When container "app" of deployment "web" uses 500m CPU
    Then the metrics of node group "a" show 1500m CPU in total
    And the metrics of deployment "web" show container "init" using 0 CPU
    And the metrics API lists 3 pods of deployment "web" with container "app"
    And the metrics API lists 2 nodes of "a"
    And the reply to "/apis/metrics.k8s.io/v1beta1/pods" matches:
      """
      items: [{containers: [{name: app, usage: {cpu: 500m}}]}]
      """
    And the reply to "/apis/metrics.k8s.io/v1beta1/nodes" lists 2 items
    And the reply to "/apis/metrics.k8s.io/v1beta1/nodes/none" has the status 404
    And the metrics pipeline refuses a client with no certificate
    When container "app" of deployment "web" uses 992m CPU
    And container "app" of deployment "web" uses 2 CPU for its first 3 minutes
    And 1 pod of deployment "web" becomes unready
    And container "app" of that pod restarts
    Then the metrics of that pod show container "app" using 2 CPU
    When the samples of container "app" of 1 pod of deployment "web" are missing
    Then the metrics API lists 2 pods of deployment "web" with container "app"
    When the kubelets of "a" are unreachable
    Then the metrics API lists 0 nodes of "a"

  Scenario: An HPA on CPU
    Given node groups:
      | name | size | min | max | cpu |
      | a    | 1    | 1   | 1   | 16  |
    And a deployment "web" with 4 replicas requesting 2 CPU and 1Gi
    And deployment "web" has a total load of 4 CPU
    When an HPA for deployment "web" with 1 to 5 replicas targeting 50% CPU
    Then HPA "web" measures 50% CPU
    And HPA "web" has condition ScalingActive True with reason ValidMetricFound
    And deployment "web" has 4 replicas
    When deployment "web" has this total load over time:
      | after     | cpu |
      | 0 seconds | 4   |
      | 1 minute  | 8   |
    Then HPA "web" has had condition AbleToScale True with reason SucceededRescale
    And deployment "web" never has more than 5 replicas
    And the replicas of deployment "web" never change twice in 2 minutes

  Scenario: An HPA on an external metric
    Given node groups:
      | name | size | min | max | cpu |
      | a    | 1    | 1   | 1   | 16  |
    And a deployment "web" with 1 replica requesting 1 CPU and 1Gi
    And the custom metric "requests" is 10 in the pods of deployment "web"
    And deployment "web" has a total load of 100 in the custom metric "requests"
    And these objects:
      """
      {apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}}
      """
    And the custom metric "hits" of Service "web" is 200
    And the external metric "queue_length" with the labels "queue=mail" is 30
    When an HPA for deployment "web" with:
      """
      maxReplicas: 5
      metrics:
        - type: External
          external:
            metric: {name: queue_length}
            target: {type: AverageValue, averageValue: 10}
      """
    Then deployment "web" has 3 replicas
    When the external metric "queue_length" with the labels "queue=mail" is 50
    Then the replicas of deployment "web" have been 1, 3, 5
