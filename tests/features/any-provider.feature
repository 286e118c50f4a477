Feature: Node groups on any provider

  Scenario: An empty group advertises its capacity, labels and taints
    Given node groups:
      | name  | size | min | max | cpu | gpu | zone       | instance type | labels    | taints           |
      | plain | 0    | 0   | 3   |     |     |            |               |           |                  |
      | gpu   | 0    | 0   | 3   | 8   | 1   | us-east-1c | g4dn.2xlarge  | accel=yes | gpu=1:NoSchedule |
    And the autoscaler is running
    When a deployment "train" with 2 replicas requesting 1 CPU and 1Gi, and this pod spec:
      """
      nodeSelector:
        accel: "yes"
        topology.kubernetes.io/zone: us-east-1c
        node.kubernetes.io/instance-type: g4dn.2xlarge
      tolerations: [{key: gpu, operator: Exists}]
      containers:
        - name: app
          resources: {limits: {nvidia.com/gpu: 1}}
      """
    And a deployment "big" with 1 replica requesting 6 CPU and 1Gi
    Then deployment "train" has 2 running pods
    And node group "gpu" has 2 nodes with the taint "gpu"
    And node group "gpu" has 2 nodes of type "g4dn.2xlarge"
    And 2 machines of "gpu" have been launched
    And node group "plain" has size 0
    And there is a "NotTriggerScaleUp" event for deployment "big" containing "untolerated taint"

  Scenario: A node joins when it is due, and not before
    Given node groups:
      | name | size | min | max |
      | a    | 0    | 0   | 1   |
    And new nodes of "a" take 10 minutes to join
    And a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
    And the autoscaler is running
    Then node group "a" has 0 ready nodes for the next 10 minutes
    And node group "a" has 1 ready node within 30 seconds
    When the bounds of "a" are changed to 0 and 2
    Then node group "a" has size 2

  Scenario: A failed launch backs its group off, and another takes over
    Given node groups:
      | name  | size | min | max | cpu |
      | small | 0    | 0   | 3   | 4   |
      | large | 0    | 0   | 3   | 8   |
    And new nodes of "small" fail to launch
    And the autoscaler is running
    When a deployment "web" with 1 replica requesting 3 CPU and 1Gi
    Then deployment "web" has 1 running pod
    And the node groups have sizes:
      | name  | size |
      | small | 0    |
      | large | 1    |
    And there is a "ScaleUpFailed" event for ConfigMap "openshift-machine-api/cluster-autoscaler-status"

  Scenario: A node that never joins is given up
    Given node groups:
      | name | size | min | max |
      | a    | 0    | 0   | 1   |
    And new nodes of "a" never join
    And the autoscaler is running
    When a deployment "web" with 1 replica requesting 3 CPU and 1Gi
    Then no machine of "a" has been deleted for the next 15 minutes
    And 1 machine of "a" has been deleted within 1 minute
    And node group "a" has size 0 for the next 3 minutes
    And node group "a" has size 1 within 2 minutes

  Scenario: Pods leave an unready node after five minutes
    Given node groups:
      | name | size | min | max |
      | a    | 1    | 1   | 1   |
    And a deployment "web" with 1 replica requesting 3 CPU and 1Gi
    When the nodes of "a" become unready
    Then deployment "web" has 1 running pod for the next 299 seconds
    And deployment "web" has 1 pending pod within 1 second
    When the nodes of "a" become ready
    Then deployment "web" has 1 running pod within 0 seconds

  Scenario: An unneeded node is drained and removed
    Given node groups:
      | name | size | min | max |
      | a    | 2    | 0   | 2   |
    And a deployment "web" with 2 replicas requesting 1500m CPU and 1Gi
    And the autoscaler is running with:
      | scale-down-unneeded-time | 5m |
    Then node group "a" has size 2 for the next 5 minutes
    And node group "a" has 1 ready node
    And deployment "web" has 2 running pods
    And 1 machine of "a" has been deleted
    And node group "a" has size 1 for the next 20 minutes

  Scenario: A busy machine fails, and its pod finds another node
    Given node groups:
      | name | size | min | max |
      | a    | 2    | 1   | 3   |
    And a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
    And the autoscaler is running
    When 1 machine of "a" fails
    Then node group "a" has 1 ready node within 1 minute
    And node group "a" has 2 ready nodes within 30 minutes
    And deployment "web" has 2 running pods within 10 minutes

  Scenario: A machine that fails while it boots never joins, and spares the older one
    Given node groups:
      | name | size | min | max |
      | a    | 1    | 1   | 2   |
    And new nodes of "a" take 10 minutes to join
    And a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
    And the autoscaler is running
    And node group "a" has size 2
    And 5 minutes pass
    When 1 new machine of "a" fails
    Then node group "a" has 1 ready node for the next 9 minutes
    And deployment "web" has 2 running pods within 30 minutes

  Scenario: New machines fail before they join, until that is mended
    Given node groups:
      | name | size | min | max |
      | a    | 0    | 0   | 1   |
    And new nodes of "a" fail after 3 minutes
    And the autoscaler is running
    When a deployment "web" with 1 replica requesting 3 CPU and 1Gi
    Then node group "a" has size 1
    When new nodes of "a" take 1 minute to join
    Then node group "a" has 0 ready nodes for the next 2 minutes
    And deployment "web" has 1 running pod within 12 minutes

  Scenario: A machine that cannot be deleted keeps its node until it can
    Given node groups:
      | name | size | min | max |
      | a    | 1    | 0   | 1   |
    And machines of "a" cannot be deleted
    And the autoscaler is running with:
      | scale-down-unneeded-time | 1m |
    Then 1 machine of "a" has been deleted
    And node group "a" has 1 ready node for the next 10 minutes
    When machines of "a" can be deleted again
    Then node group "a" has 0 ready nodes within 1 minute

  Scenario: An empty group advertises what pods can have, and its nodes have just that
    Given node groups:
      | name | size | min | max | reserved |
      | a    | 0    | 0   | 5   | cpu=1    |
    And the autoscaler is running
    When a deployment "web" with 2 replicas requesting 1 CPU and 1Gi, and this pod spec:
      """
      containers: [{name: app, resources: {requests: {ephemeral-storage: 50Gi}}}]
      """
    And a deployment "fat" with 1 replica requesting 3500m CPU and 1Gi
    Then deployment "web" has 2 running pods
    And deployment "fat" has 1 pending pod
    And node group "a" has size 2
