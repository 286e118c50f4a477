@profile:node-scaling
Feature: Nodes that are starting, and nodes that are broken

  A starting node is waited for. A broken one is replaced and removed, unless so
  many are broken that the autoscaler had better do nothing.

  @requires:startup-taints
  Rule: A start-up taint marks a node as starting

    Background:
      Given node groups:
        | name | size | min | max | taints                     |
        | a    | 1    | 1   | 4   | example.com/cni:NoSchedule |
      And the nodes of "a" are patched with:
        """
        spec: {taints: null}
        """

    @timer:aws-refresh @id:startup-taint-awaited
    Scenario: The pod waits for the taint to be lifted
      Given the autoscaler is running with:
        | startup-taint | example.com/cni |
      When a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
      Then node group "a" has 2 ready nodes
      And node group "a" has size 2 for the next 3 minutes
      When the nodes of "a" are patched with:
        """
        spec: {taints: null}
        """
      Then deployment "web" has 2 running pods

    @id:startup-taint-restart
    Scenario: It goes on waiting after a restart
      Given the autoscaler is running with:
        | startup-taint | example.com/cni |
      And a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
      And node group "a" has 2 ready nodes
      When the autoscaler restarts
      Then node group "a" has size 2 for the next 3 minutes

    @requires:unready-nodes @timer:aws-refresh @id:startup-time
    Scenario: It does not wait beyond the start-up time
      Given the autoscaler is running with:
        | startup-taint         | example.com/cni |
        | max-node-startup-time | 12m             |
      When a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
      Then node group "a" has 2 ready nodes
      And node group "a" has size 3 within 13 minutes, but not before 10 minutes

  @requires:startup-taints
  Rule: A status taint tells of one node, and not of its group

    @id:status-taint
    Scenario: The group grows for a pod that does not tolerate it
      Given node groups:
        | name | size | min | max |
        | a    | 1    | 1   | 3   |
      And the nodes of "a" are patched with:
        """
        spec: {taints: [{key: example.com/repair, effect: NoSchedule}]}
        """
      And the autoscaler is running with:
        | status-taint | example.com/repair |
      When a deployment "web" with 1 replica requesting 3 CPU and 1Gi
      Then deployment "web" has 1 running pod
      And node group "a" has size 2

  @requires:unready-nodes
  Rule: An unready node

    @id:unready-replaced
    Scenario: Its pod gets a new node
      Given node groups:
        | name | size | min | max |
        | a    | 1    | 1   | 3   |
      And a deployment "web" with 1 replica requesting 3 CPU and 1Gi, and this pod spec:
        """
        tolerations:
          - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 60}
        """
      And the autoscaler is running with:
        | max-node-startup-time | 1m |
      When the nodes of "a" become unready
      Then node group "a" has 1 ready node
      And deployment "web" has 1 running pod

    @id:unready-time
    Scenario: It is removed after the unready time, not the unneeded time
      Given node groups:
        | name | size | min | max |
        | a    | 2    | 1   | 2   |
      And the nodes of "a" become unready
      And the autoscaler is running with:
        | max-node-startup-time    | 1m  |
        | scale-down-unneeded-time | 2m  |
        | scale-down-unready-time  | 12m |
      Then node group "a" has size 1 within 14 minutes, but not before 11m30s

  @requires:cluster-health @requires:unready-nodes
  Rule: Too many unready nodes stop all growth

    Scenario Outline: Two of four nodes are unready, the control plane's included
      Given node groups:
        | name   | size | min | max |
        | broken | 2    | 2   | 2   |
        | a      | 1    | 1   | 3   |
      And the nodes of "broken" become unready
      And the autoscaler is running with:
        | max-node-startup-time        | 1m        |
        | ok-total-unready-count       | <count>   |
        | max-total-unready-percentage | <percent> |
      And 2 minutes pass
      When a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
      And 5 minutes pass
      Then node group "a" has size 2 for the next 1 minute

      @id:health-within-count
      Examples: Within the count
        | count | percent |
        | 2     | 49      |

      @id:health-within-percentage
      Examples: Within the percentage
        | count | percent |
        | 1     | 50      |

    @id:health-beyond-both
    Scenario: Beyond both the count and the percentage, growth waits until the nodes are back
      Given node groups:
        | name   | size | min | max |
        | broken | 2    | 2   | 2   |
        | a      | 1    | 1   | 2   |
      And the nodes of "broken" become unready
      And the autoscaler is running with:
        | max-node-startup-time        | 1m |
        | ok-total-unready-count       | 1  |
        | max-total-unready-percentage | 49 |
      And 2 minutes pass
      When a deployment "web" with 4 replicas requesting 3 CPU and 1Gi
      Then node group "a" has size 1 for the next 6 minutes
      When the nodes of "broken" become ready
      Then node group "a" has size 2

    @id:health-recovery
    Scenario: Nothing shrinks either, until the nodes are back
      Given node groups:
        | name   | size | min | max |
        | broken | 4    | 4   | 4   |
        | a      | 2    | 1   | 2   |
      And the nodes of "broken" become unready
      And the autoscaler is running with:
        | max-node-startup-time    | 1m |
        | scale-down-unneeded-time | 3m |
      Then node group "a" has size 2 for the next 10 minutes
      When the nodes of "broken" become ready
      Then node group "a" has size 1 within 10 minutes
