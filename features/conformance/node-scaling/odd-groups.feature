@profile:node-scaling
Feature: A group that is odd from the start stops no other

  @id:odd-<oddity>
  Scenario Outline: It is left as it is, while another grows and shrinks
    Given node groups:
      | name | size   | min   | max   | cpu   |
      | odd  | <size> | <min> | <max> | <cpu> |
      | a    | 2      | 1     | 3     | 4     |
    And the autoscaler is running with:
      | scale-down-unneeded-time | 1m |
    Then node group "a" has size 1
    When a deployment "web" with 3 replicas requesting 3 CPU and 1Gi
    Then deployment "web" has 3 running pods
    And node group "odd" has size <size>

    @requires:group-minimum
    Examples: A group that is all minimum
      | oddity | size | min | max | cpu |
      | pinned | 1    | 1   | 1   | 4   |

    @core
    Examples:
      | oddity       | size | min | max    | cpu |
      | closed       | 0    | 0   | 0      | 4   |
      | tiny         | 1    | 1   | 3      | 1m  |
      | vast-maximum | 1    | 1   | 100000 | 1   |

  @core @timer:aws-refresh @id:odd-nodes-<oddity>
  Scenario Outline: None of its nodes takes pods, and another grows
    Given node groups:
      | name | size | min | max |
      | odd  | 1    | 1   | 1   |
      | a    | 2    | 2   | 3   |
    And <step>
    And 2 minutes pass
    And the autoscaler is running
    When a deployment "web" with 3 replicas requesting 3 CPU and 1Gi
    Then deployment "web" has 3 running pods in node group "a" within 20 minutes

    Examples:
      | oddity  | step                              |
      | dead    | the nodes of "odd" die            |
      | unready | the nodes of "odd" become unready |

  @requires:scale-from-zero @id:odd-all-cordoned
  Scenario: A group whose nodes are all cordoned grows by nodes that are not
    Given node groups:
      | name | size | min | max |
      | a    | 2    | 0   | 5   |
    And the nodes of "a" are patched with:
      """
      spec: {unschedulable: true}
      """
    And the autoscaler is running
    When a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
    Then deployment "web" has 2 running pods
    And node group "a" has size 4

  @requires:enforce-minimum @id:odd-above-maximum
  Scenario: A group above its maximum does not grow, and shrinks
    Given node groups made of Machines:
      | name | size | min | max |
      | a    | 3    | 1   | 2   |
    And a deployment "web" with 4 replicas requesting 3 CPU and 1Gi
    And the autoscaler is running with:
      | scale-down-unneeded-time | 1m |
    Then deployment "web" has 3 running pods for the next 3 minutes
    When deployment "web" is scaled to 1
    Then node group "a" has size 1 within 8 minutes

  @requires:enforce-minimum @id:odd-below-minimum
  Scenario: A group below its minimum grows for its pods, and does not shrink
    Given node groups made of Machines:
      | name | size | min | max |
      | a    | 1    | 3   | 5   |
    And the autoscaler is running with:
      | scale-down-unneeded-time | 1m |
    When a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
    Then deployment "web" has 2 running pods
    When deployment "web" is scaled to 0
    Then no machine of "a" has been deleted for the next 15 minutes

  @core @timer:aws-refresh @id:odd-late-group
  Scenario: A group that is made later is used
    Given node groups:
      | name | size | min | max |
      | a    | 1    | 1   | 1   |
    And the autoscaler is running
    And a deployment "web" with 3 replicas requesting 3 CPU and 1Gi
    And 2 minutes pass
    When node groups:
      | name | size | min | max |
      | b    | 1    | 1   | 3   |
    Then deployment "web" has 3 running pods
    And node group "b" has size 2

  @requires:scale-from-zero @id:odd-only-empty-groups
  Scenario: Two empty groups grow, each for its own pods
    Given node groups:
      | name | size | min | max | labels | taints           |
      | a    | 0    | 0   | 3   | team=  |                  |
      | b    | 0    | 0   | 3   | team=b | team=b:NoExecute |
    And the autoscaler is running
    When a deployment "first" with 1 replica requesting 3 CPU and 1Gi, and this pod spec:
      """
      nodeSelector: {team: ""}
      """
    And a deployment "second" with 2 replicas requesting 3 CPU and 1Gi, and this pod spec:
      """
      nodeSelector: {team: b}
      tolerations: [{operator: Exists}]
      """
    Then deployment "first" has 1 running pod
    And deployment "second" has 2 running pods
    And the node groups have a total size of 3
