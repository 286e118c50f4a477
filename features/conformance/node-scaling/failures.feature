@profile:node-scaling
Feature: Nodes and machines fail late in their life

  A dead node says nothing, and its pods stay Terminating until it is removed.
  A machine can also be lost, while it boots or long after.

  Rule: A node dies

    Background:
      Given node groups:
        | name | size | min | max |
        | a    | 3    | 1   | 4   |

    @core @id:dead-replaced
    Scenario: Its pod gets a new node
      Given a deployment "web" with 3 replicas requesting 3 CPU and 1Gi
      And the autoscaler is running
      When 1 node of "a" dies
      Then deployment "web" has 2 ready pods
      And deployment "web" has 3 ready pods within 25 minutes

    @requires:unready-nodes @requires:consolidation @id:dead-removed
    Scenario: It is removed though its pod never stops, so that a StatefulSet can go on
      Given this object:
        """
        apiVersion: apps/v1
        kind: StatefulSet
        metadata: {name: db}
        spec:
          replicas: 3
          podManagementPolicy: Parallel
          selector: {matchLabels: {app: db}}
          template:
            metadata: {labels: {app: db}}
            spec: {containers: [{name: db, image: db, resources: {requests: {cpu: 3}}}]}
        """
      And the autoscaler is running with:
        | scale-down-unready-time | 3m |
      When 1 node of "a" dies
      Then 1 machine of "a" has been deleted within 25 minutes
      And StatefulSet "db" has 3 ready pods within 8 minutes

    @requires:unready-nodes @id:dead-comes-back
    Scenario: One that comes back in time is kept, and one that does not is removed
      Given a deployment "web" with 3 replicas requesting 3 CPU and 1Gi, and this pod spec:
        """
        tolerations: [{key: node.kubernetes.io/unreachable, operator: Exists}]
        """
      And the autoscaler is running with:
        | scale-down-unready-time | 10m |
      When 1 node of "a" dies
      And 6 minutes pass
      And the nodes of "a" come back
      Then no machine of "a" has been deleted for the next 8 minutes
      When 1 node of "a" dies
      And deployment "web" has 2 ready pods
      And deployment "web" is scaled to 2
      Then 1 machine of "a" has been deleted within 15 minutes
      And deployment "web" has 2 ready pods for the next 2 minutes
      And no pod of deployment "web" has been evicted

    @core @id:dead-no-room
    Scenario: Its room is not counted on
      Given 1 node of "a" dies
      And 20 minutes pass
      And a deployment "web" with 3 replicas requesting 3 CPU and 1Gi
      When the autoscaler is running
      Then deployment "web" has 3 ready pods within 25 minutes

  Rule: A machine is lost

    @core @timer:aws-refresh @id:lost-running
    Scenario: The pod of a running one gets a node
      Given node groups:
        | name | size | min | max |
        | a    | 2    | 1   | 3   |
      And a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
      And the autoscaler is running
      When 1 machine of "a" fails
      Then deployment "web" has 1 ready pod
      And deployment "web" has 2 ready pods within 30 minutes

    @core @timer:aws-refresh @id:lost-booting
    Scenario: One of two that are booting is made good, and the other is kept
      Given node groups:
        | name | size | min | max |
        | a    | 1    | 1   | 5   |
      And new nodes of "a" take 8 minutes to join
      And the autoscaler is running
      And a deployment "web" with 3 replicas requesting 3 CPU and 1Gi
      And node group "a" has size 3
      And 1 minute passes
      When 1 new machine of "a" fails
      Then deployment "web" has at least 2 running pods within 8 minutes
      And deployment "web" has 3 running pods within 25 minutes
      And node group "a" has size 3

    @requires:backoff @timer:aws-refresh @id:lost-each-time
    Scenario: Another group steps in for one whose machines all fail while they boot
      Given node groups:
        | name  | size | min | max | cpu |
        | small | 1    | 1   | 3   | 4   |
        | large | 1    | 1   | 3   | 5   |
      And new nodes of "small" fail after 3 minutes
      And the autoscaler is running with:
        | expander                | least-waste |
        | max-node-provision-time | 10m         |
      When a deployment "web" with 3 replicas requesting 3 CPU and 1Gi
      Then deployment "web" has 2 running pods in node group "large" within 15 minutes

    @core @timer:aws-refresh @id:lost-never-launched
    Scenario: A request that yields no machine is taken back
      Given node groups:
        | name | size | min | max |
        | a    | 1    | 1   | 3   |
      And new nodes of "a" never launch
      And the autoscaler is running with:
        | max-node-provision-time  | 15m |
        | scale-down-unneeded-time | 1h  |
      And a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
      And node group "a" has size 2
      When deployment "web" is scaled to 1
      Then node group "a" has size 1 within 35 minutes
      And deployment "web" has 1 running pod

    @core @timer:aws-refresh @id:lost-deletion
    Scenario: One that will not go is asked for only once, and holds up no growth
      Given node groups:
        | name | size | min | max |
        | a    | 3    | 1   | 4   |
      And a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
      And machines of "a" cannot be deleted
      And the autoscaler is running with:
        | scale-down-unneeded-time | 1m |
      Then node group "a" has size 2 within 8 minutes
      And node group "a" has size 2 for the next 10 minutes
      When deployment "web" is scaled to 3
      Then node group "a" has size at least 3
      # Cluster API makes no new Machine until the old one has gone.
      When machines of "a" can be deleted again
      Then deployment "web" has 3 running pods
