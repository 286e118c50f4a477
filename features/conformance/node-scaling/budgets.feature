@profile:node-scaling
Feature: A drain keeps to disruption budgets

  A node stays while a budget forbids the eviction of its pods, and is drained
  no faster than the budget allows.

  @core @id:budget-forbids
  Scenario: A budget with no room keeps a node for as long as its pod runs
    Given node groups:
      | name | size | min | max |
      | a    | 2    | 1   | 2   |
    # The filler leaves room for one pod on each node.
    And a deployment "filler" with 2 replicas requesting 3200m CPU and 1Gi
    And a deployment "web" with 2 replicas requesting 500m CPU and 1Gi
    And deployment "filler" is scaled to 0
    And the objects in "objects/budget.yaml"
    And PodDisruptionBudget "web" is patched with:
      """
      spec: {maxUnavailable: 0}
      """
    And the autoscaler is running with:
      | scale-down-unneeded-time | 3m |
    Then node group "a" has size 2 for the next 10 minutes
    And deployment "web" has 2 running pods
    # The core asks for no drain, so the node is emptied and the budget stays.
    When deployment "web" is scaled to 1
    Then node group "a" has size 1 within 15 minutes

  Rule: Three pods run on the node of "old", and there is room for them in "new"

    Background:
      Given node groups:
        | name | size | min | max |
        | old  | 1    | 0   | 1   |
      And a deployment "web" with 3 replicas requesting 500m CPU and 1Gi
      And the objects in "objects/budget.yaml"
      And node groups:
        | name | size | min | max |
        | new  | 1    | 1   | 1   |

    @requires:consolidation @id:budget-permits
    Scenario: A budget with room for all lets the node go
      Given PodDisruptionBudget "web" is patched with:
        """
        spec: {maxUnavailable: 3}
        """
      And the autoscaler is running with:
        | scale-down-unneeded-time | 3m |
      Then node group "old" has size 0 within 10 minutes
      And deployment "web" has 3 running pods in node group "new"

    @requires:consolidation @requires:deletion-taints @id:budget-opens
    Scenario: The drain is not even begun until the budget has room
      Given PodDisruptionBudget "web" is patched with:
        """
        spec: {maxUnavailable: 0}
        """
      And the autoscaler is running with:
        | scale-down-unneeded-time | 3m |
      Then node group "old" has 0 nodes with the taint "ToBeDeletedByClusterAutoscaler" for the next 6 minutes
      When PodDisruptionBudget "web" is patched with:
        """
        spec: {maxUnavailable: 3}
        """
      Then node group "old" has size 0 within 15 minutes

    @requires:consolidation @id:budget-paces
    Scenario: A budget of one has the pods evicted one by one
      Given the autoscaler is running with:
        | scale-down-unneeded-time | 3m |
      Then node group "old" has size 0 within 60 minutes
      And 3 pods of deployment "web" have been evicted
      And deployment "web" has 3 running pods in node group "new"
