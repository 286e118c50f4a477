@profile:node-scaling
Feature: How a node is taken out

  A soft taint steers pods away from an unneeded node. A hard one closes it
  before its drain. Neither outlasts its reason, or a restart.

  @requires:deletion-taints
  Rule: The two taints

    Background:
      Given node groups:
        | name | size | min | max |
        | a    | 2    | 1   | 3   |

    @id:taint-soft
    Scenario: An unneeded node has the soft taint for as long as it is unneeded
      Given a deployment "web" with 1 replica requesting 3 CPU and 1Gi
      And the autoscaler is running with:
        | scale-down-unneeded-time | 1h |
      Then node group "a" has 1 node with the taint "DeletionCandidateOfClusterAutoscaler"
      When deployment "web" is scaled to 2
      Then node group "a" has 0 nodes with the taint "DeletionCandidateOfClusterAutoscaler"

    @id:taint-soft-off
    Scenario: The soft taint can be turned off
      Given the autoscaler is running with:
        | max-bulk-soft-taint-count | 0  |
        | scale-down-unneeded-time  | 8m |
      Then node group "a" has 0 nodes with the taint "DeletionCandidateOfClusterAutoscaler" for the next 7 minutes
      And node group "a" has size 1 within 2 minutes

    @id:taint-hard
    Scenario: A node has the hard taint for a while before it goes
      Given the autoscaler is running with:
        | node-delete-delay-after-taint | 10m |
        | scale-down-unneeded-time      | 1m  |
      Then node group "a" has 1 node with the taint "ToBeDeletedByClusterAutoscaler"
      And node group "a" has size 1 within 10 minutes, but not before 8 minutes

    Scenario Outline: It may be cordoned meanwhile
      Given the autoscaler is running with:
        | cordon-node-before-terminating | <cordon> |
        | node-delete-delay-after-taint  | 20m      |
        | scale-down-unneeded-time       | 1m       |
      Then node group "a" has 1 node with the taint "ToBeDeletedByClusterAutoscaler"
      And node group "a" has <count> cordoned nodes for the next 1 minute

      @id:cordon-on
      Examples: On
        | cordon | count |
        | true   | 1     |

      @id:cordon-off
      Examples: Off
        | cordon | count |
        | false  | 0     |

    @timer:aws-refresh @id:taint-none-left
    Scenario: Growing and shrinking leave no taint behind
      Given the autoscaler is running with:
        | scale-down-unneeded-time | 5m |
      And a deployment "web" with 3 replicas requesting 3 CPU and 1Gi
      And deployment "web" has 3 running pods
      When deployment "web" is scaled to 0
      Then node group "a" has 1 ready node within 30 minutes
      And node group "a" has 0 nodes with the taint "ToBeDeletedByClusterAutoscaler"
      And node group "a" has 0 nodes with the taint "DeletionCandidateOfClusterAutoscaler"

    @id:taint-leftovers
    Scenario: Taints that an earlier process left on needed nodes are lifted
      Given a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
      And the nodes of "a" are patched with:
        """
        spec:
          taints:
            - {key: ToBeDeletedByClusterAutoscaler, value: "1", effect: NoSchedule}
            - {key: DeletionCandidateOfClusterAutoscaler, value: "1", effect: PreferNoSchedule}
        """
      When the autoscaler is running
      Then node group "a" has 0 nodes with the taint "ToBeDeletedByClusterAutoscaler"
      And node group "a" has 0 nodes with the taint "DeletionCandidateOfClusterAutoscaler"
      And no machine of "a" has been deleted

    @id:taint-restart
    Scenario: After a restart in mid-removal the node takes pods again
      Given the autoscaler is running with:
        | node-delete-delay-after-taint | 20m |
        | scale-down-unneeded-time      | 8m  |
      And node group "a" has 1 node with the taint "ToBeDeletedByClusterAutoscaler" within 10 minutes
      When the autoscaler restarts
      And node group "a" has 0 nodes with the taint "ToBeDeletedByClusterAutoscaler" within 1 minute
      And a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
      Then deployment "web" has 2 running pods
      And node group "a" has size 2
      And no machine of "a" has been deleted

  @requires:deletion-taints
  Rule: The mark on a Machine

    @id:mark-none-left
    Scenario: Only the Machine that goes is marked for deletion
      Given node groups made of Machines:
        | name | size | min | max |
        | a    | 3    | 2   | 3   |
      And the autoscaler is running with:
        | scale-down-unneeded-time | 1m |
      Then node group "a" has 2 ready nodes
      And node group "a" has 0 machines marked for deletion
      And 1 machine of "a" has been deleted

  @requires:drain-limits @requires:consolidation
  Rule: The limits of a drain

    Background:
      Given node groups:
        | name | size | min | max |
        | old  | 1    | 0   | 1   |

    Scenario Outline: A pod gets its grace period, up to the maximum
      Given a deployment "web" with 1 replica requesting 500m CPU and 1Gi, and this pod spec:
        """
        terminationGracePeriodSeconds: <own>
        """
      And node groups:
        | name | size | min | max |
        | new  | 1    | 1   | 1   |
      And the autoscaler is running with:
        | max-graceful-termination-sec | <maximum> |
        | scale-down-unneeded-time     | 1m        |
      Then 1 pod of deployment "web" has been evicted with <given> seconds to end

      @id:grace-own
      Examples: Below the maximum
        | own | maximum | given |
        | 99  | 100     | 99    |

      @id:grace-maximum
      Examples: Above it
        | own | maximum | given |
        | 101 | 100     | 100   |

    @requires:deletion-taints @id:drain-gives-up
    Scenario: A drain whose evictions are refused is given up after the eviction time
      Given a deployment "web" with 1 replica requesting 500m CPU and 1Gi
      And the objects in "objects/budget.yaml"
      # The API server evicts no pod that two budgets cover, whatever they allow.
      And this object:
        """
        apiVersion: policy/v1
        kind: PodDisruptionBudget
        metadata: {name: second}
        spec:
          maxUnavailable: 1
          selector: {matchLabels: {app: web}}
        """
      And node groups:
        | name | size | min | max |
        | new  | 1    | 1   | 1   |
      And the autoscaler is running with:
        | max-pod-eviction-time         | 19m |
        | scale-down-delay-after-delete | 1h  |
        | scale-down-unneeded-time      | 1m  |
      And node group "old" has 1 node with the taint "ToBeDeletedByClusterAutoscaler"
      Then node group "old" has 0 nodes with the taint "ToBeDeletedByClusterAutoscaler" within 20 minutes, but not before 17 minutes
      And deployment "web" has 1 running pod in node group "old"
      And no machine of "old" has been deleted

  @requires:drain-limits @requires:scale-down-delays
  Rule: Several nodes go at once

    Background:
      Given node groups:
        | name | size | min | max |
        | old  | 4    | 0   | 4   |

    @id:parallel-empty
    Scenario: As many empty nodes as the limit allows
      Given the autoscaler is running with:
        | max-scale-down-parallelism    | 3  |
        | scale-down-delay-after-delete | 1h |
        | scale-down-unneeded-time      | 3m |
      Then node group "old" has size 1 within 10 minutes
      And node group "old" has size 1 for the next 5 minutes

    @requires:consolidation @id:parallel-drains
    Scenario: As many nodes with pods as their own limit allows
      Given a deployment "web" with 4 replicas requesting 3 CPU and 1Gi
      And node groups:
        | name | size | min | max | cpu |
        | new  | 1    | 1   | 1   | 16  |
      And the autoscaler is running with:
        | max-drain-parallelism            | 2   |
        | scale-down-utilization-threshold | 0.9 |
        | scale-down-delay-after-delete    | 1h  |
        | scale-down-unneeded-time         | 3m  |
      Then node group "old" has size 2 within 10 minutes
      And node group "old" has size 2 for the next 5 minutes
      And deployment "web" has 4 running pods
