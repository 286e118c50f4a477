@profile:node-scaling
Feature: Pods finish, fail and take time to stop

  A pod that has ended takes no room and keeps no node. One that is still
  stopping must be waited for, or it loses the work that it is saving.

  Rule: Pods that have ended

    Background:
      Given node groups:
        | name | size | min | max |
        | a    | 1    | 0   | 3   |
      And this object:
        """
        apiVersion: v1
        kind: Pod
        metadata: {name: task, annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "false"}}
        spec:
          restartPolicy: Never
          containers: [{name: app, image: app, resources: {requests: {cpu: 3}}}]
          volumes: [{name: scratch, emptyDir: {}}]
        """

    @core @id:ended-removal-<verb>
    Scenario Outline: Its node goes
      Given the autoscaler is running with:
        | scale-down-unneeded-time | 1m |
      And node group "a" has size 1 for the next 3 minutes
      When Pod "task" <verb>
      Then node group "a" has size 0 within 8 minutes

      Examples:
        | verb     |
        | finishes |
        | fails    |

    @core @id:ended-growth-<verb>
    Scenario Outline: It is no part of what a new node must hold
      Given Pod "task" <verb>
      And the autoscaler is running
      When a deployment "web" with 4 replicas requesting 2 CPU and 1Gi
      Then deployment "web" has 4 running pods
      And node group "a" never has more than 2 nodes

      Examples:
        | verb     |
        | finishes |
        | fails    |

    @requires:consolidation @id:ended-room
    Scenario: Its room takes the pod of another node
      Given node groups:
        | name | size | min | max |
        | old  | 1    | 0   | 1   |
      And the bounds of "a" are changed to 1 and 1
      And a deployment "web" with 1 replica requesting 1500m CPU and 1Gi
      And Pod "task" finishes
      When the autoscaler is running with:
        | scale-down-unneeded-time | 1m |
      Then deployment "web" has 1 running pod in node group "a"

  Rule: Work that comes and goes

    Background:
      Given node groups:
        | name | size | min | max |
        | a    | 1    | 1   | 3   |

    @core @timer:aws-refresh @id:job-runs-out
    Scenario: A Job gets nodes for its parallel pods, and they go when it is complete
      Given the autoscaler is running with:
        | scale-down-unneeded-time | 3m |
      When this object:
        """
        apiVersion: batch/v1
        kind: Job
        metadata: {name: crunch}
        spec:
          parallelism: 2
          completions: 2
          template:
            spec:
              restartPolicy: Never
              containers: [{name: app, image: app, command: [sleep, "600"], resources: {requests: {cpu: 3}}}]
        """
      Then Job "crunch" matches within 13 minutes:
        """
        status: {succeeded: 2}
        """
      And node group "a" has size 1 within 5 minutes
      And node group "a" never has more than 2 nodes
      And no pod of Job "crunch" has been evicted

    @core @id:deleted-pending-pod
    Scenario: A pending pod that is being deleted gets no node
      Given a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
      And the pods of deployment "web" are patched with:
        """
        metadata: {finalizers: [example.com/hold]}
        """
      And deployment "web" is scaled to 1
      And the autoscaler is running
      Then node group "a" has size 1 for the next 3 minutes
      When deployment "web" is scaled to 2
      Then deployment "web" has 2 running pods
      And node group "a" has size 2

  Rule: Pods that are slow to stop

    Background:
      Given node groups:
        | name | size | min | max |
        | old  | 1    | 0   | 1   |
      And a deployment "slow" with 1 replica requesting 1 CPU and 1Gi, and this pod spec:
        """
        terminationGracePeriodSeconds: 600
        containers: [{name: app, lifecycle: {preStop: {sleep: {seconds: 540}}}}]
        """
      And node groups:
        | name | size | min | max | labels  |
        | new  | 1    | 1   | 3   | gen=new |

    @requires:consolidation @id:slow-stop-awaited
    Scenario: An evicted pod has its node until it has stopped
      Given the autoscaler is running with:
        | scale-down-unneeded-time | 1m |
      Then 1 pod of deployment "slow" has been evicted with 10 minutes to end
      And deployment "slow" has 0 terminating pods within 9 minutes, but not before 5 minutes
      And node group "old" has size 0

    @core @id:slow-stop-not-empty
    Scenario: A node is not empty while a pod that its owner has deleted is stopping
      Given deployment "slow" is scaled to 0
      And the autoscaler is running with:
        | scale-down-unneeded-time | 1m |
      Then deployment "slow" has 0 terminating pods within 10 minutes, but not before 8 minutes
      And node group "old" has size 0 within 8 minutes

    @requires:consolidation @id:slow-stop-growth
    Scenario: A slow drain does not hold up a scale-up
      Given the autoscaler is running with:
        | scale-down-unneeded-time | 1m |
      And deployment "slow" has 1 terminating pod
      When a deployment "urgent" with 1 replica requesting 3500m CPU and 1Gi, and this pod spec:
        """
        nodeSelector: {gen: new}
        """
      Then deployment "urgent" has 1 running pod within 2 minutes
      And node group "new" has size 2

    @requires:consolidation @id:slow-stop-restart
    Scenario: A restart in mid-drain neither cuts the wait short nor leaves the node for ever
      Given the autoscaler is running with:
        | scale-down-unneeded-time | 1m |
      And deployment "slow" has 1 terminating pod
      When the autoscaler restarts
      Then deployment "slow" has 0 terminating pods within 9 minutes, but not before 4 minutes
      And 1 pod of deployment "slow" has been evicted with 10 minutes to end
      And node group "old" has size 0 within 8 minutes

  @requires:pod-priority
  Rule: A pod that is nominated to a node has its room there

    Background:
      Given node groups:
        | name | size | min | max |
        | a    | 1    | 0   | 3   |
      And the objects in "objects/priorities.yaml"

    @id:nominated-preemption
    Scenario: It gets no node while its victim stops, and the next pod does
      Given a deployment "victim" with 1 replica requesting 3 CPU and 1Gi, and this pod spec:
        """
        priorityClassName: expendable
        terminationGracePeriodSeconds: 1200
        """
      And the pods of deployment "victim" take 20 minutes to stop
      And the autoscaler is running
      When a deployment "web" with 1 replica requesting 3 CPU and 1Gi
      Then node group "a" has size 1 for the next 3 minutes
      When deployment "web" is scaled to 2
      Then node group "a" has 2 ready nodes
      And node group "a" never has more than 2 nodes

    @id:nominated-removal
    Scenario: Its node is not empty, though another scheduler has yet to bind it
      Given a deployment "web" with 1 replica requesting 3 CPU and 1Gi, and this pod spec:
        """
        schedulerName: batch
        """
      And the pods of deployment "web" are nominated to a node of "a"
      And the autoscaler is running with:
        | scale-down-unneeded-time | 1m |
      Then node group "a" has size 1 for the next 3 minutes
      When deployment "web" is scaled to 0
      Then node group "a" has size 0 within 8 minutes
