@profile:node-scaling
Feature: Unneeded nodes are removed, and needed ones are not

  @core
  Rule: Empty nodes

    Background:
      Given node groups:
        | name | size | min | max |
        | a    | 3    | 1   | 4   |

    @id:down-unneeded-time
    Scenario: They go after the unneeded time
      Given the autoscaler is running with:
        | scale-down-unneeded-time | 12m |
      Then at least 1 machine of "a" has been deleted within 13 minutes, but not before 11m30s
      And node group "a" has size 1 within 1 minute

    @id:down-timer-starts-over
    Scenario: A node that was needed in between waits the whole time again
      Given the autoscaler is running with:
        | scale-down-unneeded-time | 12m |
      And 6 minutes pass
      When a deployment "web" with 3 replicas requesting 3 CPU and 1Gi
      And 2 minutes pass
      And deployment "web" is scaled to 0
      Then at least 1 machine of "a" has been deleted within 13 minutes, but not before 11m30s
      And node group "a" has size 1 within 1 minute

    @id:down-the-empty-one
    Scenario: The empty node goes, and no other
      Given a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
      And the autoscaler is running with:
        | scale-down-unneeded-time | 3m |
      Then node group "a" has 2 ready nodes within 6 minutes, but not before 3 minutes
      And deployment "web" has 2 running pods for the next 5 minutes
      And no pod of deployment "web" has been evicted

    @id:down-restart
    Scenario: A restart delays a removal by no more than the unneeded time
      Given the autoscaler is running with:
        | scale-down-unneeded-time | 6m |
      And 3 minutes pass
      When the autoscaler restarts
      Then node group "a" has size 1 within 7 minutes

    @timer:aws-refresh @id:down-after-growth
    Scenario: A group grows under load and shrinks afterwards
      Given the autoscaler is running with:
        | scale-down-unneeded-time | 5m |
      When a deployment "web" with 4 replicas requesting 3 CPU and 1Gi
      Then deployment "web" has 4 running pods
      When deployment "web" is scaled to 1
      Then node group "a" has 1 ready node within 18 minutes, but not before 5 minutes
      And deployment "web" has 1 running pod

    @id:down-daemonset-pods
    Scenario: A DaemonSet's pod does not keep its node
      Given the objects in "objects/agent.yaml"
      And DaemonSet "agent" is patched with:
        """
        spec:
          template:
            spec:
              containers: [{name: agent, image: agent, resources: {requests: {cpu: 1}}}]
        """
      And DaemonSet "agent" matches:
        """
        status: {numberReady: 3, updatedNumberScheduled: 3}
        """
      And the autoscaler is running with:
        | scale-down-unneeded-time | 1m |
      Then node group "a" has size 1

  @requires:group-minimum
  Rule: The minimum

    @id:down-minimum
    Scenario: Empty nodes go down to it, and no further
      Given node groups:
        | name | size | min | max |
        | a    | 4    | 2   | 4   |
      And the autoscaler is running with:
        | scale-down-unneeded-time | 3m |
      Then node group "a" has size 2
      And node group "a" has size 2 for the next 15 minutes

  @requires:consolidation
  Rule: Nodes with pods

    Background:
      Given node groups:
        | name | size | min | max | labels  |
        | old  | 1    | 0   | 1   | gen=old |

    @id:down-drain
    Scenario: An underused node is drained by eviction, and removed
      Given a deployment "web" with 2 replicas requesting 500m CPU and 1Gi
      And node groups:
        | name | size | min | max |
        | new  | 1    | 1   | 1   |
      And the autoscaler is running with:
        | scale-down-unneeded-time | 3m |
      Then node group "old" has size 0 within 5 minutes, but not before 2m30s
      And 2 pods of deployment "web" have been evicted
      And deployment "web" has 2 running pods in node group "new"

    @id:down-no-room
    Scenario: It stays while its pod fits nowhere else
      Given a deployment "web" with 1 replica requesting 1 CPU and 1Gi
      And node groups:
        | name | size | min | max |
        | new  | 1    | 1   | 1   |
      And a deployment "filler" with 1 replica requesting 3500m CPU and 1Gi
      And the autoscaler is running with:
        | scale-down-unneeded-time | 3m |
      Then deployment "web" has 1 running pod in node group "old" for the next 10 minutes
      When deployment "filler" is scaled to 0
      Then node group "old" has size 0 within 15 minutes

    @id:down-node-selector
    Scenario: It stays while its pod selects no other node
      Given a deployment "web" with 1 replica requesting 1 CPU and 1Gi, and this pod spec:
        """
        nodeSelector: {gen: old}
        """
      And node groups:
        | name | size | min | max |
        | new  | 1    | 1   | 1   |
      And the autoscaler is running with:
        | scale-down-unneeded-time | 3m |
      Then deployment "web" has 1 running pod in node group "old" for the next 10 minutes
      When the nodes of "new" are patched with:
        """
        metadata: {labels: {gen: old}}
        """
      Then node group "old" has size 0 within 15 minutes

    @id:down-anti-affinity
    Scenario: It stays while its pod shuns the pod on the other node
      Given a deployment "web" with 1 replica requesting 1 CPU and 1Gi, and this pod spec:
        """
        affinity:
          podAntiAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: rival}}}
        """
      And node groups:
        | name | size | min | max |
        | new  | 1    | 1   | 1   |
      And a deployment "rival" with 1 replica requesting 1 CPU and 1Gi
      And the autoscaler is running with:
        | scale-down-unneeded-time | 3m |
      Then deployment "web" has 1 running pod in node group "old" for the next 10 minutes
      When deployment "rival" is scaled to 0
      Then node group "old" has size 0 within 15 minutes

  Rule: Nodes are judged together

    Background:
      Given node groups:
        | name | size | min | max |
        | a    | 3    | 0   | 3   |

    @core @id:down-needed-nodes
    Scenario: Nodes stay whose pods fit nowhere else, however little they ask for
      Given a deployment "web" with 3 replicas requesting 100m CPU and 1Gi, and this pod spec:
        """
        containers: [{name: app, ports: [{containerPort: 80, hostPort: 8080}]}]
        """
      And the autoscaler is running with:
        | scale-down-unneeded-time | 3m |
      Then deployment "web" has 3 running pods for the next 10 minutes
      When deployment "web" is scaled to 2
      Then node group "a" has size 2 within 15 minutes

    @requires:consolidation @requires:drain-limits @id:down-room-counted-once
    Scenario: Of three nodes whose pods fit on two, one goes
      Given a deployment "web" with 3 replicas requesting 1500m CPU and 1Gi
      And the autoscaler is running with:
        | max-drain-parallelism    | 3  |
        | scale-down-unneeded-time | 3m |
      Then node group "a" has size 2 within 10 minutes
      And node group "a" has size 2 for the next 10 minutes
      And deployment "web" has 3 running pods
      And at most 1 pod of deployment "web" has been evicted
