@profile:node-scaling @requires:drift
Feature: Nodes that no longer match their pool are replaced

  Background:
    Given instance types:
      | name | cpu | price |
      | old  | 4   | 0.10  |
      | new  | 4   | 0.20  |
    And node pools:
      | name | size | min | max | types    |
      | a    | 2    | 0   | 4   | old, new |
    And a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
    And the autoscaler is running

  @id:drift-template
  Scenario: A change to the template replaces each node once, and a change to the limits none
    When the bounds of "a" are changed to 0 and 5
    Then no machine of "a" has been launched for the next 2 minutes
    When NodePool "a" is patched with:
      """
      spec: {template: {metadata: {labels: {image: v2}}}}
      """
    Then 2 machines of "a" have been deleted
    And deployment "web" has 2 running pods
    When a deployment "picky" with 1 replica requesting 100m CPU and 1Gi, and this pod spec:
      """
      nodeSelector: {image: v2}
      """
    Then deployment "picky" has 1 running pod
    And 2 machines of "a" have been launched

  @id:drift-successor-first
  Scenario: The pods stay until a new node is ready
    Given new nodes of "a" take 3 minutes to join
    When NodePool "a" is patched with:
      """
      spec: {template: {metadata: {labels: {image: v2}}}}
      """
    Then at least 1 pod of deployment "web" has been evicted within 5 minutes, but not before 3 minutes
    And deployment "web" has 2 running pods within 30 seconds

  @id:drift-requirements
  Scenario: Nodes of a type that the pool no longer allows are replaced
    When NodePool "a" is patched with:
      """
      spec:
        template:
          spec:
            requirements:
              - {key: node.kubernetes.io/instance-type, operator: In, values: [new]}
              - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
      """
    Then node group "a" has 2 nodes of type "new"
    And the nodes cost 0.40 an hour

  @requires:disruption-budgets @id:drift-budget
  Scenario: A budget for drift holds the replacement back until it is opened
    When NodePool "a" is patched with:
      """
      spec:
        disruption: {budgets: [{nodes: "0", reasons: [Drifted]}]}
        template: {metadata: {labels: {image: v2}}}
      """
    Then no machine of "a" has been launched for the next 2 minutes
    And node group "a" has size 2
    When NodePool "a" is patched with:
      """
      spec: {disruption: {budgets: [{nodes: "1", reasons: [Drifted]}]}}
      """
    Then 2 machines of "a" have been deleted
    And deployment "web" has 2 running pods
