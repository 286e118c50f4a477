@profile:node-scaling
Feature: The pods of every kind of workload are served and protected

  @core @id:owner-growth-<owner>
  Scenario Outline: They get nodes, which go when the workload does
    Given node groups:
      | name | size | min | max |
      | a    | 1    | 1   | 5   |
    And the autoscaler is running with:
      | scale-down-unneeded-time | 1m |
    When this object:
      """
      apiVersion: <apiVersion>
      kind: <kind>
      metadata: {name: web}
      spec:
        <count>: 2
        <selector>
        template:
          metadata: {labels: {app: web}}
          spec: {restartPolicy: <restart>, containers: [{name: app, image: app, resources: {requests: {cpu: 3}}}]}
      """
    Then <kind> "web" has 2 running pods
    And node group "a" has size 2
    When <kind> "web" is deleted in the foreground
    Then node group "a" has size 1 within 15 minutes

    Examples:
      | owner        | kind                  | apiVersion | count       | selector                            | restart |
      | stateful-set | StatefulSet           | apps/v1    | replicas    | selector: {matchLabels: {app: web}} | Always  |
      | replica-set  | ReplicaSet            | apps/v1    | replicas    | selector: {matchLabels: {app: web}} | Always  |
      | controller   | ReplicationController | v1         | replicas    | selector: {app: web}                | Always  |
      | job          | Job                   | batch/v1   | parallelism | backoffLimit: 9                     | Never   |

  @requires:consolidation @id:owner-drain-<owner>
  Scenario Outline: They are moved by eviction, once their budget allows it
    Given node groups:
      | name | size | min | max |
      | old  | 1    | 0   | 1   |
    And this object:
      """
      apiVersion: <apiVersion>
      kind: <kind>
      metadata: {name: web}
      spec:
        <count>: 1
        <selector>
        template:
          metadata: {labels: {app: web}}
          spec: {restartPolicy: <restart>, containers: [{name: app, image: app, resources: {requests: {cpu: 1}}}]}
      """
    And this object:
      """
      {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}}
      """
    And node groups:
      | name | size | min | max |
      | new  | 1    | 1   | 1   |
    And the autoscaler is running with:
      | scale-down-unneeded-time | 1m |
    Then node group "old" has size 1 for the next 3 minutes
    When PodDisruptionBudget "web" is deleted
    Then 1 pod of <kind> "web" has been evicted within 8 minutes
    And <kind> "web" has 1 running pod in node group "new"
    And node group "old" has size 0

    Examples:
      | owner        | kind                  | apiVersion | count       | selector                            | restart |
      | stateful-set | StatefulSet           | apps/v1    | replicas    | selector: {matchLabels: {app: web}} | Always  |
      | replica-set  | ReplicaSet            | apps/v1    | replicas    | selector: {matchLabels: {app: web}} | Always  |
      | controller   | ReplicationController | v1         | replicas    | selector: {app: web}                | Always  |
      | job          | Job                   | batch/v1   | parallelism | backoffLimit: 9                     | Never   |

  @core @id:owner-growth-<owner>
  Scenario Outline: A pod with no controller of Kubernetes' own gets a node
    Given node groups:
      | name | size | min | max |
      | a    | 1    | 1   | 5   |
    And a deployment "filler" with 1 replica requesting 3 CPU and 1Gi
    And the autoscaler is running
    When this object:
      """
      apiVersion: v1
      kind: Pod
      metadata: {name: solo, ownerReferences: [<reference>]}
      spec: {containers: [{name: app, image: app, resources: {requests: {cpu: 3}}}]}
      """
    Then Pod "solo" has 1 running pod
    And node group "a" has size 2

    Examples:
      | owner    | reference                                                                          |
      | none     |                                                                                    |
      | custom   | {apiVersion: example.com/v1, kind: Shard, name: s, uid: s, controller: true}       |
      | namesake | {apiVersion: example.com/v1, kind: StatefulSet, name: s, uid: s, controller: true} |

  @core @id:owner-unlike-pods
  Scenario: Pods of one owner are not all alike
    Given node groups:
      | name | size | min | max | cpu |
      | a    | 1    | 1   | 5   | 4   |
    And a deployment "filler" with 1 replica requesting 3 CPU and 1Gi
    And the autoscaler is running
    When these objects:
      """
      apiVersion: v1
      kind: Pod
      metadata: {name: huge, ownerReferences: [{apiVersion: example.com/v1, kind: Shard, name: s, uid: s, controller: true}]}
      spec: {containers: [{name: app, image: app, resources: {requests: {cpu: 30}}}]}
      ---
      apiVersion: v1
      kind: Pod
      metadata: {name: large, ownerReferences: [{apiVersion: example.com/v1, kind: Shard, name: s, uid: s, controller: true}]}
      spec: {containers: [{name: app, image: app, resources: {requests: {cpu: 3}}}]}
      """
    Then Pod "large" has 1 running pod
    And node group "a" has size 2

  @core @id:owner-daemon-set-pending
  Scenario: A DaemonSet's pod that has no room gets no node, since it belongs to its own
    Given node groups:
      | name | size | min | max |
      | a    | 1    | 1   | 5   |
    And a deployment "web" with 1 replica requesting 3 CPU and 1Gi
    And this object:
      """
      apiVersion: apps/v1
      kind: DaemonSet
      metadata: {name: agent}
      spec:
        selector: {matchLabels: {app: agent}}
        template:
          metadata: {labels: {app: agent}}
          spec: {containers: [{name: agent, image: agent, resources: {requests: {cpu: 1500m}}}]}
      """
    And the autoscaler is running
    Then node group "a" has size 1 for the next 3 minutes
    When a deployment "more" with 1 replica requesting 2 CPU and 1Gi
    Then deployment "more" has 1 running pod
