Feature: Each condition on types and cost fails when it is false

  Background:
    Given instance types:
      | name  | cpu | price |
      | m     | 4   | 0.25  |
      | other | 4   | 1     |
      | big   | 16  | 4     |
    And node pools:
      | name | size | min | max | types    | taints         |
      | a    | 2    | 2   | 3   | m, other |                |
      | b    | 0    | 0   | 1   | big      | big:NoSchedule |
    And the autoscaler is running

  Scenario: the type
    # ends here: seen: +nodes of type "other" 0
    Then node group "a" has 2 nodes of type "other"

  Scenario: the cost
    # ends here: seen: +they cost 0.5
    Then the nodes cost 0.25 an hour

  Scenario: the least cost
    # ends here: seen: +they cost 0.5
    Then the nodes cost at least 0.51 an hour

  Scenario: a node costs money before it has joined
    Given new nodes of "a" never join
    When a deployment "web" with 3 replicas requesting 3 CPU and 1Gi
    # ends here: seen: +they cost 0.75
    Then the nodes cost at most 0.5 an hour for the next 1 minute

  Scenario: a pod that only the instance type of an empty pool has room for
    When this object:
      """
      apiVersion: v1
      kind: Pod
      metadata: {name: db, annotations: {cluster-autoscaler.kubernetes.io/pod-scale-up-delay: 1h}}
      spec:
        tolerations: [{key: big, operator: Exists}]
        containers: [{name: c, image: c, resources: {requests: {cpu: 9}}}]
      """
    # ends here: (?s)pod db still waited.*stuck: +pod db is Pending
    Then every pod that fits a group gets a node within 1 minute

  Scenario: a pod is owed a node of a pool that is just below its own limit on CPU
    Given node pools:
      | name | size | min | max | types | labels |
      | own  | 1    | 1   | 5   | m     | in=own |
    And NodePool "own" is patched with:
      """
      spec: {limits: {cpu: 9}}
      """
    And the autoscaler is running with:
      | new-pod-scale-up-delay | 1h |
    When a deployment "db" with 2 replicas requesting 3 CPU and 1Gi, and this pod spec:
      """
      nodeSelector: {in: own}
      """
    # ends here: pod db-\S+ still waited
    Then every pod that fits a group gets a node within 1 minute
