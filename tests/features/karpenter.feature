Feature: NodePools, and the cloud behind their claims

  Scenario: A pool has the table's bounds, and the scenario's unneeded time
    Given node pools:
      | name | size | min | max |
      | a    | 3    | 1   | 5   |
    Then NodePool "a" matches:
      """
      spec:
        limits: {nodes: "5"}
        disruption: {consolidateAfter: 600s, budgets: [{nodes: "2", reasons: [Empty, Underutilized]}]}
      """
    When the autoscaler is running with:
      | scale-down-unneeded-time | 90s |
    Then NodePool "a" matches:
      """
      spec: {disruption: {consolidateAfter: 90s, budgets: [{nodes: "0", reasons: [Empty, Underutilized]}]}}
      """
    When node pools:
      | name  | size | min | max |
      | later | 0    | 0   | 1   |
    Then NodePool "later" matches:
      """
      spec: {disruption: {consolidateAfter: 90s}}
      """

  Scenario: Two pools have one type in two zones, each at its price
    Given instance types:
      | name | zone | price |
      | m    | east | 0.25  |
      | m    | west | 2     |
    And node pools:
      | name | size | min | max | types | zone |
      | east | 2    | 2   | 3   | m     | east |
      | west | 0    | 0   | 3   | m     | west |
    And the autoscaler is running
    Then the nodes cost 0.5 an hour
    When a deployment "web" with 1 replica requesting 1 CPU and 1Gi, and this pod spec:
      """
      nodeSelector: {topology.kubernetes.io/zone: west}
      """
    Then deployment "web" has 1 running pod in node group "west"
    And the nodes cost at least 2.5 an hour
    And the nodes cost at most 2.5 an hour for the next 1 minute

  Scenario: A pasted pool is a group, whose nodes join after its class's delay
    Given instance types:
      | name | cpu | price |
      | m    | 8   | 1     |
    And these objects:
      """
      apiVersion: karpenter.kwok.sh/v1alpha1
      kind: KWOKNodeClass
      metadata: {name: slow}
      spec: {nodeRegistrationDelay: 3m}
      ---
      apiVersion: karpenter.sh/v1
      kind: NodePool
      metadata: {name: pasted}
      spec:
        limits: {nodes: 2}
        template:
          spec:
            nodeClassRef: {group: karpenter.kwok.sh, kind: KWOKNodeClass, name: slow}
            requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}]
      """
    And the autoscaler is running
    When a deployment "web" with 1 replica requesting 7 CPU and 1Gi
    Then node group "pasted" has 1 ready node within 4 minutes, but not before 3 minutes
    And deployment "web" has 1 running pod

  @no-autoscaler
  Scenario: A pool's first nodes can be of several types
    Given instance types:
      | name | cpu | price | architecture |
      | m    | 4   | 0.25  |              |
      | g    | 8   | 1     | arm64        |
    And node pools:
      | name | size | min | max | types | first nodes |
      | a    | 3    | 0   | 3   | m, g  | g, m, g     |
    When a deployment "web" with 3 replicas requesting 6 CPU and 1Gi, and this pod spec:
      """
      nodeSelector: {kubernetes.io/arch: arm64}
      """
    Then node group "a" has 2 nodes of type "g"
    And node group "a" has 1 node of type "m"
    And deployment "web" has 2 running pods

  Scenario: No pod is owed a node of a pool that is at its own limit on CPU
    Given node pools:
      | name | size | min | max |
      | a    | 1    | 1   | 5   |
    And NodePool "a" is patched with:
      """
      spec: {limits: {cpu: 8}}
      """
    And the autoscaler is running with:
      | new-pod-scale-up-delay | 1h |
    When a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
    Then every pod that fits a group gets a node within 1 minute
    And deployment "web" has 1 pending pod
