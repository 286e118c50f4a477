@no-autoscaler
Feature: Pods stop, finish, fail and are rejected as on real kubelets

  Background:
    Given node groups:
      | name | size | min | max |
      | a    | 1    | 0   | 3   |

  Scenario Outline: A pod stops after its hook, or at the end of its grace period
    Given a deployment "web" with 1 replica requesting 3 CPU and 1Gi, and this pod spec:
      """
      terminationGracePeriodSeconds: <grace>
      containers: [{name: app, lifecycle: {preStop: <hook>}}]
      """
    When deployment "web" is scaled to 0
    And a deployment "next" with 1 replica requesting 3 CPU and 1Gi
    Then deployment "web" has 1 terminating pod for the next 1 minute
    And deployment "next" has 1 running pod within 541 seconds, but not before 539 seconds

    Examples:
      | grace | hook                                       |
      | 900   | {sleep: {seconds: 600}}                    |
      | 900   | {exec: {command: [sh, -c, "sleep 10m"]}}   |
      | 600   | {exec: {command: [sh, -c, "sleep 9000"]}}  |

  Scenario: A Machine's drain waits for a pod to stop
    Given a deployment "web" with 1 replica requesting 1 CPU and 1Gi, and this pod spec:
      """
      terminationGracePeriodSeconds: 900
      """
    And the pods of deployment "web" take 10 minutes to stop
    When MachineSet "a" is scaled to 0
    Then node group "a" has 1 cordoned node for the next 9 minutes
    And node group "a" has 1 node with the taint "node.kubernetes.io/unschedulable"
    And node group "a" has 0 cordoned nodes within 3 minutes

  Scenario Outline: A Job ends as its command does
    When this object:
      """
      apiVersion: batch/v1
      kind: Job
      metadata: {name: crunch}
      spec:
        backoffLimit: 0
        template:
          spec: {restartPolicy: Never, <more> containers: [{name: c, image: c, command: [sh, -c, "<script>"]}]}
      """
    Then Job "crunch" matches within 125 seconds, but not before 119 seconds:
      """
      status: {conditions: [{type: <condition>, status: "True"}]}
      """
    And Job "crunch" has 1 <phase> pod

    Examples:
      | script            | more                        | condition | phase    |
      | sleep 120         |                             | Complete  | finished |
      | sleep 120; exit 3 |                             | Failed    | failed   |
      | serve             | activeDeadlineSeconds: 120, | Failed    | failed   |

  Scenario: A Job replaces a pod that a drain has ended
    Given this object:
      """
      apiVersion: batch/v1
      kind: Job
      metadata: {name: crunch}
      spec:
        podReplacementPolicy: Failed
        template: {spec: {restartPolicy: Never, containers: [{name: c, image: c}]}}
      """
    And Job "crunch" has 1 running pod
    When MachineSet "a" is scaled to 0
    Then 1 pod of Job "crunch" has been evicted
    And Job "crunch" has 1 pending pod
    And Job "crunch" has 0 terminating pods

  Scenario: Only a workload's own pods fail
    Given this object:
      """
      {apiVersion: v1, kind: Pod, metadata: {name: lookalike, labels: {app: web}}, spec: {containers: [{name: c, image: c}]}}
      """
    And a deployment "web" with 1 replica requesting 1 CPU and 1Gi
    When the pods of deployment "web" fail
    Then deployment "web" has 1 failed pod
    And Pod "lookalike" has 1 running pod

  Scenario: A failed pod stays, gives its room back, and is replaced
    Given a deployment "web" with 1 replica requesting 3 CPU and 1Gi
    When 1 pod of deployment "web" fails
    Then deployment "web" has 1 failed pod
    And deployment "web" has 1 running pod

  Scenario Outline: A kubelet rejects a pod that has gone round the scheduler
    Given nodes outside any group:
      | name  | labels |
      | spare | k=v    |
    And a deployment "web" with 1 replica requesting 3 CPU and 1Gi, and this pod spec:
      """
      nodeName: spare
      """
    When this object:
      """
      apiVersion: v1
      kind: Pod
      metadata: {name: pinned}
      spec:
        nodeName: spare
        nodeSelector: {k: <value>}
        containers: [{name: c, image: c, resources: {requests: {<request>}}}]
      """
    Then Pod "pinned" matches:
      """
      status: <status>
      """

    Examples:
      | request                 | value | status                                          |
      | cpu: 1                  | v     | {phase: Running}                                |
      | cpu: 1001m              | v     | {phase: Failed, reason: OutOfcpu}               |
      | ephemeral-storage: 95Gi | v     | {phase: Failed, reason: OutOfephemeral-storage} |
      | cpu: 1                  | other | {phase: Failed, reason: NodeAffinity}           |

  Scenario Outline: A Deployment that is pinned where it cannot run lets the clock move
    Given nodes outside any group:
      | name  |
      | spare |
    When a deployment "web" with 1 replica requesting 9 CPU and 1Gi, and this pod spec:
      """
      nodeName: <node>
      """
    Then deployment "web" has 0 running pods for the next 2 minutes

    Examples:
      | node    |
      | spare   |
      | missing |

  Scenario: A pod is not ready until its gate is open
    When a deployment "web" with 1 replica requesting 1 CPU and 1Gi, and this pod spec:
      """
      readinessGates: [{conditionType: example.com/target}]
      """
    Then deployment "web" has 1 running pod
    And deployment "web" has 0 ready pods for the next 5 minutes
    When the pods of deployment "web" become ready
    Then deployment "web" has 1 ready pod

  Scenario: A quota holds pods back until it is raised
    Given this object:
      """
      {apiVersion: v1, kind: ResourceQuota, metadata: {name: team}, spec: {hard: {pods: "2"}}}
      """
    When a deployment "web" with 3 replicas requesting 1 CPU and 1Gi
    Then deployment "web" has 2 running pods for the next 1 minute
    When ResourceQuota "team" is patched with:
      """
      spec: {hard: {pods: "3"}}
      """
    Then deployment "web" has 3 running pods

  Scenario: A deployment shrinks in the very second in which it grew
    Given a deployment "brief" with 2 replicas requesting 100m CPU and 100Mi
    When deployment "brief" is scaled to 1
    Then deployment "brief" has 1 running pod

  Scenario Outline: A kubelet rejects a pod that names it, for <reason>
    Given nodes outside any group:
      | name | labels   |
      | n    | disk=hdd |
    And this object:
      """
      apiVersion: v1
      kind: Pod
      metadata: {name: first}
      spec: {nodeName: "n", containers: [{name: c, image: c, ports: [{containerPort: 80, hostPort: 80}]}]}
      """
    When this object:
      """
      apiVersion: v1
      kind: Pod
      metadata: {name: second}
      spec:
        nodeName: "n"
        containers: [{name: c, image: c, ports: [{containerPort: 80, hostPort: <port>}]}]
        affinity:
          nodeAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              nodeSelectorTerms: [{matchExpressions: [{key: disk, operator: In, values: [<disk>]}]}]
      """
    Then Pod "second" matches:
      """
      status: {phase: Failed, reason: <reason>}
      """
    And Pod "first" has 1 running pod

    Examples:
      | port | disk | reason       |
      | 80   | hdd  | NodePorts    |
      | 81   | ssd  | NodeAffinity |

  Scenario Outline: A container that keeps ending is in CrashLoopBackOff among its pod's <list>
    When this object:
      """
      apiVersion: v1
      kind: Pod
      metadata: {name: flaky}
      spec:
        initContainers: [{name: i, image: c, command: [<init>]}]
        containers: [{name: c, image: c, command: [sleep, "1"]}]
      """
    Then Pod "flaky" matches within 80 seconds, but not before 72 seconds:
      """
      status:
        phase: <phase>
        conditions: [{type: Ready, status: "False"}]
        <list>: [{restartCount: 4, state: {waiting: {reason: CrashLoopBackOff}}}]
      """

    Examples:
      | init    | phase   | list                  |
      | "true"  | Running | containerStatuses     |
      | "false" | Pending | initContainerStatuses |

  Scenario: A container that never outlasts its readiness delay is never ready
    When a deployment "web" with 1 replica requesting 1 CPU and 1Gi, and this pod spec:
      """
      containers:
        - name: app
          command: [sh, -c, "sleep 50; exit 1"]
          readinessProbe: {initialDelaySeconds: 60, tcpSocket: {port: 80}}
      """
    Then deployment "web" has 0 ready pods for the next 10 minutes
