@profile:resource-metrics @core
Feature: The resource metrics API says what pods and nodes use

  Background:
    Given node groups:
      | name | size | min | max | labels    |
      | a    | 2    | 0   | 2   | tier=main |
      | b    | 1    | 0   | 1   |           |
    And a deployment "web" with 2 replicas requesting 3 CPU and 100Mi, and this pod spec:
      """
      nodeSelector: {tier: main}
      initContainers:
        - {name: init, image: init}
        - {name: proxy, image: proxy, restartPolicy: Always}
      """
    And container "app" of deployment "web" uses 750m CPU

  @id:metrics-containers
  Scenario: Each running container has its own figures
    When container "proxy" of deployment "web" uses 20m CPU
    And container "app" of 1 pod of deployment "web" uses 300Mi memory
    Then the metrics of deployment "web" show container "app" using 750m CPU
    And the metrics of deployment "web" show container "proxy" using 20m CPU
    And the metrics of that pod show container "app" using 300Mi memory

  @id:metrics-nodes
  Scenario: A node uses what its pods use
    When container "app" of deployment "web" uses 99Mi memory
    Then the metrics of node group "a" show 1500m CPU in total
    And the metrics of node group "a" show 200Mi memory in total
    And the metrics of node group "b" show 0 CPU in total
    And the reply to "/apis/metrics.k8s.io/v1beta1/nodes?labelSelector=tier=main" lists 2 items
    And the reply to "/apis/metrics.k8s.io/v1beta1/nodes/none" has the status 404

  @id:metrics-get-and-select
  Scenario: A pod is found by its name, its labels, its fields and its namespace
    When these objects:
      """
      {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
      ---
      apiVersion: v1
      kind: Pod
      metadata: {name: till, namespace: shop, labels: {app: till}}
      spec: {containers: [{name: app, image: app}]}
      """
    And container "app" of Pod "shop/till" uses 64Mi memory
    Then the reply to "/apis/metrics.k8s.io/v1beta1/namespaces/shop/pods/till" matches:
      """
      kind: PodMetrics
      metadata: {name: till, namespace: shop, labels: {app: till}}
      containers: [{name: app, usage: {memory: 64Mi}}]
      """
    And the reply to "/apis/metrics.k8s.io/v1beta1/pods" lists 3 items
    And the reply to "/apis/metrics.k8s.io/v1beta1/namespaces/default/pods" lists 2 items
    And the reply to "/apis/metrics.k8s.io/v1beta1/pods?labelSelector=app notin (web)" lists 1 item
    And the reply to "/apis/metrics.k8s.io/v1beta1/pods?fieldSelector=metadata.namespace=shop" lists 1 item
    And the reply to "/apis/metrics.k8s.io/v1beta1/namespaces/default/pods/till" has the status 404

  @id:metrics-pods-come-and-go
  Scenario: A pod is listed from soon after its start until it is deleted
    When deployment "web" is scaled to 3
    Then the metrics API lists 2 pods of deployment "web"
    When deployment "web" is scaled to 1
    Then the metrics API lists 1 pod of deployment "web"
    When deployment "web" is scaled to 2
    Then the metrics of deployment "web" show container "app" using 750m CPU

  @id:metrics-restart
  Scenario: A counter that a restart has reset gives no wild rate
    Given the metrics of deployment "web" show container "app" using 750m CPU
    When container "app" of deployment "web" restarts
    Then the metrics of deployment "web" show container "app" using at most 750m CPU or nothing for the next 2 minutes
    And the metrics of deployment "web" show container "app" using 750m CPU

  @id:metrics-front-proxy
  Scenario: Only the API server is believed about who is asking
    Given the metrics API lists 2 pods of deployment "web"
    Then the metrics pipeline refuses a client with no certificate
    And the metrics pipeline refuses a client with a certificate of another authority
    And the metrics pipeline refuses a client with a certificate of another name
