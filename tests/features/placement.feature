Feature: Pods start where their workload says, and single nodes can differ

  Background:
    Given node groups:
      | name | size | min | max |
      | a    | 2    | 2   | 2   |
      | b    | 1    | 1   | 1   |

  @no-autoscaler
  Scenario: Each kind of controller adopts its pods, and makes no others
    Given these nodes are changed:
      | node | labels   | allocatable |
      | a/2  | disk=ssd | cpu=7       |
    And these objects:
      """
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web, annotations: {plimsoll.dev/starts-on: "a/2 x2, pending"}}
      spec:
        replicas: 3
        selector: {matchLabels: {app: web}}
        template:
          metadata: {labels: {app: web}}
          spec:
            nodeSelector: {disk: ssd}
            containers: [{name: c, image: c, resources: {requests: {cpu: 3}}}]
      ---
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: db, annotations: {plimsoll.dev/starts-on: b/1 x3}}
      spec:
        replicas: 3
        updateStrategy: {type: OnDelete}
        selector: {matchLabels: {app: db}}
        template: {metadata: {labels: {app: db}}, spec: {containers: [{name: c, image: c}]}}
      ---
      apiVersion: batch/v1
      kind: Job
      metadata: {name: sum, annotations: {plimsoll.dev/starts-on: b/1 x3}}
      spec:
        parallelism: 3
        manualSelector: true
        selector: {matchLabels: {app: sum}}
        template:
          metadata: {labels: {app: sum}}
          spec: {restartPolicy: OnFailure, containers: [{name: c, image: c}]}
      """
    Then deployment "web" has 2 running pods in node group "a"
    And deployment "web" has 1 pending pod
    And StatefulSet "db" has 3 running pods in node group "b"
    And Job "sum" has 3 running pods in node group "b"
    And Job "sum" has 3 running pods
    When deployment "web" is scaled to 0
    Then Pod "web-first-0" does not exist

  @no-autoscaler
  Scenario: A node is cordoned, tainted, unready or dead by itself
    When these nodes are changed:
      | node | state             | taints         |
      | a/1  | cordoned, unready |                |
      | a/2  |                   | k=v:NoSchedule |
      | b/1  | dead              |                |
    Then node group "a" has 1 cordoned node
    And node group "a" has 1 ready node
    And node group "a" has 1 node with the taint "k"
    And node group "b" has 0 ready nodes within 1 minute

  @no-autoscaler
  Scenario: A pod in place stays though its node has lost the label of its affinity
    Given this object:
      """
      apiVersion: v1
      kind: Pod
      metadata: {name: old, annotations: {plimsoll.dev/starts-on: b/1}}
      spec:
        containers: [{name: c, image: c}]
        affinity:
          nodeAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              nodeSelectorTerms: [{matchExpressions: [{key: disk, operator: Exists}]}]
      """
    Then Pod "old" has 1 running pod in node group "b"
