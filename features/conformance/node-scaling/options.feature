@profile:node-scaling @requires:upstream-options
Feature: Upstream's rarer options do what they say

  An option that few turn on has few users to find its bugs.

  @requires:consolidation @timer:aws-refresh @id:option-cycle-<option>
  Scenario Outline: With an option that changes no outcome, groups grow, are drained and shrink
    Given node groups:
      | name | size | min | max |
      | a    | 1    | 0   | 3   |
      | b    | 1    | 1   | 2   |
    And a deployment "web" with 5 replicas requesting 3 CPU and 1Gi
    And a deployment "small" with 5 replicas requesting 200m CPU and 1Gi, and this pod spec:
      """
      containers: [{name: app, ports: [{containerPort: 80, hostPort: 80}]}]
      """
    When the autoscaler is running with:
      | <option>                   | <value> |
      | scale-down-delay-after-add | 1m      |
      | scale-down-unneeded-time   | 1m      |
    Then deployment "web" has 5 running pods
    When deployment "web" is scaled to 0
    And deployment "small" is scaled to 1
    Then the node groups have a total size of 1 within 10 minutes
    And deployment "small" has 1 running pod

    Examples:
      | option                                  | value |
      | parallel-scale-up                       | true  |
      | frequent-loops-enabled                  | false |
      | emit-per-nodegroup-metrics              | true  |
      | debugging-snapshot-enabled              | true  |
      | node-removal-latency-tracking-enabled   | true  |
      | max-node-skip-eval-time-tracker-enabled | true  |
      | fastpath-binpacking-enabled             | true  |
      | salvo-scale-up                          | true  |
      | node-deletion-batcher-interval          | 30s   |
      | enable-csi-node-aware-scheduling        | true  |
      | enable-proactive-scaleup                | true  |
      | write-status-configmap                  | false |

  Rule: Growth

    Background:
      Given node groups:
        | name | size | min | max |
        | a    | 1    | 1   | 5   |

    @id:option-proactive-<workload>
    Scenario Outline: A proactive scale-up adds nodes for the pods that a workload has yet to make
      Given this object:
        """
        {apiVersion: v1, kind: ResourceQuota, metadata: {name: one}, spec: {hard: {pods: "1"}}}
        """
      And this object:
        """
        apiVersion: <apiVersion>
        kind: <kind>
        metadata: {name: web}
        spec:
          {<spec>, template: {metadata: {labels: {app: web}}, spec: {restartPolicy: <restart>,
            containers: [{name: app, image: app, resources: {requests: {cpu: 3}}}]}}}
        """
      When the autoscaler is running with:
        | enable-proactive-scaleup | true |
      Then node group "a" has <nodes> ready nodes
      And node group "a" never has more than <nodes> nodes

      Examples:
        | workload     | kind        | apiVersion | restart | nodes | spec                                                                            |
        | replica-set  | ReplicaSet  | apps/v1    | Always  | 3     | replicas: 3, selector: {matchLabels: {app: web}}                                |
        | stateful-set | StatefulSet | apps/v1    | Always  | 3     | replicas: 3, podManagementPolicy: Parallel, selector: {matchLabels: {app: web}} |
        | work-queue   | Job         | batch/v1   | Never   | 3     | parallelism: 3                                                                  |
        | job          | Job         | batch/v1   | Never   | 2     | parallelism: 4, completions: 2                                                  |

    @id:option-proactive-<workload>
    Scenario Outline: It adds none for pods that will not be made now
      Given this object:
        """
        apiVersion: <apiVersion>
        kind: <kind>
        metadata: {name: idle}
        spec:
          {<spec>, template: {metadata: {labels: {app: idle}}, spec: {restartPolicy: <restart>, <more>
            containers: [{name: app, image: app, resources: {requests: {cpu: 3}}}]}}}
        """
      When the autoscaler is running with:
        | enable-proactive-scaleup | true |
      Then node group "a" has size 1 for the next 3 minutes
      When a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
      Then deployment "web" has 2 running pods

      Examples:
        | workload       | kind       | apiVersion | restart | more                                         | spec                                              |
        | one-completion | Job        | batch/v1   | Never   |                                              | parallelism: 4, completions: 1                    |
        | suspended      | Job        | batch/v1   | Never   |                                              | parallelism: 4, suspend: true                     |
        | gated          | ReplicaSet | apps/v1    | Always  | schedulingGates: [{name: example.com/wait}], | replicas: 3, selector: {matchLabels: {app: idle}} |

    @id:option-bypassed-scheduler
    Scenario: The pods of a bypassed scheduler get nodes before it has tried them
      Given a deployment "web" with 3 replicas requesting 3 CPU and 1Gi, and this pod spec:
        """
        schedulerName: batch
        """
      And a deployment "other" with 2 replicas requesting 3 CPU and 1Gi, and this pod spec:
        """
        schedulerName: unknown
        """
      And a deployment "gated" with 2 replicas requesting 3 CPU and 1Gi, and this pod spec:
        """
        schedulerName: batch
        schedulingGates: [{name: example.com/wait}]
        """
      When the autoscaler is running with:
        | bypassed-scheduler-names | batch |
      Then node group "a" has 3 ready nodes
      And node group "a" never has more than 3 nodes

    @id:option-allowed-scheduler
    Scenario: Only the pods of an allowed scheduler get nodes
      Given a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
      When the autoscaler is running with:
        | allowed-scheduler-names | batch |
      Then node group "a" has size 1 for the next 3 minutes
      When the autoscaler is running with:
        | allowed-scheduler-names | batch,default-scheduler |
      Then deployment "web" has 2 running pods

    @id:option-from-unschedulable
    Scenario: A cordoned node can stand for its group
      Given the nodes of "a" are patched with:
        """
        spec: {unschedulable: true}
        """
      And a deployment "web" with 1 replica requesting 3 CPU and 1Gi
      When the autoscaler is running with:
        | scale-from-unschedulable | true |
      Then deployment "web" has 1 running pod
      And node group "a" has size 2

    @id:option-force-daemon-sets
    Scenario: A DaemonSet that has no room on the old nodes is expected on the new ones
      Given a deployment "web" with 5 replicas requesting 2 CPU and 1Gi
      And this object:
        """
        apiVersion: apps/v1
        kind: DaemonSet
        metadata: {name: agent}
        spec:
          selector: {matchLabels: {app: agent}}
          template:
            metadata: {labels: {app: agent}}
            spec: {containers: [{name: agent, image: agent, resources: {requests: {cpu: 1}}}]}
        """
      And new nodes of "a" take 10 minutes to join
      When the autoscaler is running with:
        | force-ds | true |
      Then node group "a" has size 4 within 2 minutes

  @requires:startup-taints @timer:aws-refresh
  Rule: A start-up taint is known by its prefix

    @id:option-taint-<prefix>
    Scenario Outline: Its node is waited for
      Given node groups:
        | name | size | min | max | taints           |
        | a    | 1    | 1   | 4   | <key>:NoSchedule |
      And the nodes of "a" are patched with:
        """
        spec: {taints: null}
        """
      And the autoscaler is running with:
        | <option> | <value> |
      When a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
      Then node group "a" has 2 ready nodes
      And node group "a" has size 2 for the next 3 minutes

      Examples:
        | prefix     | key                                                | option               | value           |
        | well-known | startup-taint.cluster-autoscaler.kubernetes.io/cni | v                    | 4               |
        | given      | example.com/cni-ready                              | startup-taint-prefix | example.com/cni |

  Rule: Removal

    Background:
      Given node groups:
        | name | size | min | max |
        | old  | 1    | 0   | 1   |

    @requires:unready-nodes @id:option-unready-kept
    Scenario: Unready nodes can be spared
      Given the nodes of "old" become unready
      And 16 minutes pass
      When the autoscaler is running with:
        | scale-down-unready-enabled | false |
        | scale-down-unready-time    | 1m    |
        | scale-down-unneeded-time   | 1m    |
      Then node group "old" has size 1 for the next 3 minutes
      When the nodes of "old" become ready
      Then node group "old" has size 0 within 8 minutes

    @requires:scale-down-delays @timer:aws-refresh @id:option-local-delay
    Scenario: The delay after a scale-up can hold for that group alone
      Given node groups:
        | name  | size | min | max | cpu |
        | large | 1    | 1   | 2   | 8   |
      And a deployment "web" with 2 replicas requesting 7 CPU and 1Gi
      When the autoscaler is running with:
        | scale-down-delay-type-local | true |
        | scale-down-delay-after-add  | 20m  |
        | scale-down-unneeded-time    | 1m   |
      Then node group "old" has size 0
      And deployment "web" has 2 running pods
      When deployment "web" is scaled to 1
      Then node group "large" has size 1 within 21 minutes, but not before 12 minutes

    @requires:consolidation @id:option-minimum-replicas
    Scenario: The pod of a small ReplicaSet keeps its node
      Given a deployment "web" with 1 replica requesting 500m CPU and 1Gi
      And nodes outside any group:
        | name  |
        | spare |
      When the autoscaler is running with:
        | min-replica-count        | 2  |
        | scale-down-unneeded-time | 1m |
      Then node group "old" has size 1 for the next 3 minutes
      When deployment "web" is scaled to 2
      Then node group "old" has size 0 within 8 minutes

    @requires:consolidation @id:option-drain-priorities
    Scenario: Pods are evicted by priority, each with its own grace period
      Given the objects in "objects/priorities.yaml"
      And a deployment "first" with 1 replica requesting 500m CPU and 1Gi, and this pod spec:
        """
        terminationGracePeriodSeconds: 3600
        """
      And the pods of deployment "first" take 1 hour to stop
      And a deployment "last" with 1 replica requesting 500m CPU and 1Gi, and this pod spec:
        """
        priorityClassName: important
        """
      And nodes outside any group:
        | name  |
        | spare |
      When the autoscaler is running with:
        | drain-priority-config    | 0:480,1000:20 |
        | scale-down-unneeded-time | 1m            |
      Then 1 pod of deployment "first" has been evicted with 8 minutes to end
      And 1 pod of deployment "last" has been evicted with 20 seconds to end within 9 minutes, but not before 5 minutes
      And node group "old" has size 0

    @id:option-daemon-pod-<case>
    Scenario Outline: A DaemonSet's pod on an empty node is evicted if the option or the pod asks for it
      Given the objects in "objects/agent.yaml"
      And DaemonSet "agent" has 1 running pod
      And the pods of DaemonSet "agent" are patched with:
        """
        metadata: {annotations: {cluster-autoscaler.kubernetes.io/enable-ds-eviction: <annotation>}}
        """
      When the autoscaler is running with:
        | daemonset-eviction-for-empty-nodes | <option> |
        | ignore-daemonsets-utilization      | true     |
        | scale-down-unneeded-time           | 1m       |
      Then node group "old" has size 0
      And <evicted> of DaemonSet "agent" has been evicted

      Examples:
        | case    | option | annotation | evicted        |
        | option  | true   | null       | at least 1 pod |
        | asks    | false  | "true"     | at least 1 pod |
        | refuses | true   | "false"    | no pod         |
