Feature: Pools and types that cannot be simulated are bad input

  Scenario: a type that nobody sells
    # ends here: there is no instance type "m"; add it
    Given node pools:
      | name | size | min | max | types |
      | a    | 0    | 0   | 1   | m     |
    And the autoscaler is running
    Then node group "a" has size 1

  Scenario: one type in two sizes
    # ends here: "m" already has another size
    Given node pools:
      | name | size | min | max | cpu | instance type |
      | a    | 0    | 0   | 1   | 4   | m             |
      | b    | 0    | 0   | 1   | 8   | m             |
    And the autoscaler is running
    Then node group "a" has size 1

  Scenario: a type that comes too late
    Given node pools:
      | name | size | min | max |
      | a    | 0    | 0   | 1   |
    And the autoscaler is running
    # ends here: move this step up
    And instance types:
      | name | price |
      | m    | 1     |
    Then node group "a" has size 1

  Scenario: a pasted pool with nothing to launch
    # ends here: put `instance types:` before this step
    Given this object:
      """
      apiVersion: karpenter.sh/v1
      kind: NodePool
      metadata: {name: a}
      spec: {template: {spec: {nodeClassRef: {name: c}}}}
      """
    And the autoscaler is running
    Then node group "a" has size 1

  Scenario: a launch that the harness has no say in
    Given instance types:
      | name | price |
      | m    | 1     |
    And these objects:
      """
      apiVersion: karpenter.kwok.sh/v1alpha1
      kind: KWOKNodeClass
      metadata: {name: c}
      spec: {}
      ---
      apiVersion: karpenter.sh/v1
      kind: NodePool
      metadata: {name: a}
      spec: {template: {metadata: {labels: {karpenter.sh/capacity-type: on-demand}}, spec: {nodeClassRef: {name: c}}}}
      """
    # ends here: set that, or make the pool with a table
    And new nodes of "a" never join
    And the autoscaler is running
    Then node group "a" has size 1

  Scenario: a pool that may buy spot capacity
    Given node pools:
      | name | size | min | max |
      | a    | 0    | 0   | 1   |
    # ends here: allows spot capacity, and none is sold
    And NodePool "a" is patched with:
      """
      spec: {template: {spec: {requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [spot, on-demand]}]}}}
      """
    And the autoscaler is running
    Then node group "a" has size 1
