@profile:node-scaling @requires:gpus
Feature: GPU pods get GPU nodes, and idle GPUs are given back

  The providers read the type of a node's GPUs from different labels, so the
  groups have both.

  Rule: Growth

    Background:
      Given node groups:
        | name | size | min | max | gpu | labels                                                       |
        | cpu  | 1    | 1   | 5   | 0   |                                                              |
        | gpu  | 1    | 1   | 5   | 2   | cluster-api/accelerator=t4, k8s.amazonaws.com/accelerator=t4 |
      And a deployment "train" with 0 replicas requesting 100m CPU and 1Gi, and this pod spec:
        """
        containers: [{name: app, resources: {limits: {nvidia.com/gpu: 1}}}]
        """

    @id:gpu-scale-up
    Scenario: The group with GPUs grows by as many as are asked for
      Given the autoscaler is running
      When deployment "train" is scaled to 5
      Then the node groups have sizes:
        | name | size |
        | cpu  | 1    |
        | gpu  | 3    |
      And deployment "train" has 5 running pods

    @id:gpu-late
    Scenario: A node whose GPUs are late is waited for, and not removed
      Given new nodes of "gpu" offer their GPUs 12 minutes after they are ready
      And the autoscaler is running with:
        | scale-down-unneeded-time | 1m |
      When deployment "train" is scaled to 3
      Then deployment "train" has 3 running pods within 15 minutes
      And node group "gpu" never has more than 2 nodes
      And no machine of "gpu" has been deleted

    @requires:resource-limits @id:limit-gpus-max
    Scenario: Growth stops at the most GPUs of a type
      Given the autoscaler is running with:
        | gpu-total | t4:0:4 |
      When deployment "train" is scaled to 8
      Then node group "gpu" has 2 ready nodes
      And node group "gpu" has size 2 for the next 1 minute

  Rule: Shrinking

    @requires:scale-from-zero @timer:aws-refresh @id:gpu-from-zero
    Scenario: A GPU group grows from zero and returns to it
      Given node groups:
        | name | size | min | max | gpu |
        | gpu  | 0    | 0   | 3   | 2   |
      And the autoscaler is running with:
        | scale-down-unneeded-time | 1m |
      When a deployment "train" with 3 replicas requesting 100m CPU and 1Gi, and this pod spec:
        """
        containers: [{name: app, resources: {limits: {nvidia.com/gpu: 1}}}]
        """
      Then node group "gpu" has size 2
      And deployment "train" has 3 running pods
      When deployment "train" is scaled to 0
      Then node group "gpu" has size 0 within 20 minutes

    @requires:resource-limits @id:limit-gpus-min
    Scenario: Shrinking stops at the fewest GPUs of a type
      Given node groups:
        | name | size | min | max | gpu | labels                                                       |
        | gpu  | 4    | 0   | 4   | 2   | cluster-api/accelerator=t4, k8s.amazonaws.com/accelerator=t4 |
      And the autoscaler is running with:
        | gpu-total                | t4:4:8 |
        | scale-down-unneeded-time | 3m     |
      Then node group "gpu" has size 2 within 10 minutes
      And node group "gpu" has size 2 for the next 5 minutes

    @requires:utilization-thresholds @requires:consolidation @id:down-gpu-threshold
    Scenario: A GPU node is judged by its GPUs, and not by its CPU
      Given node groups:
        | name | size | min | max | gpu |
        | old  | 1    | 0   | 1   | 4   |
      And a deployment "feed" with 1 replica requesting 3 CPU and 1Gi
      And a deployment "train" with 3 replicas requesting 100m CPU and 1Gi, and this pod spec:
        """
        containers: [{name: app, resources: {limits: {nvidia.com/gpu: 1}}}]
        """
      And node groups:
        | name | size | min | max | gpu |
        | new  | 1    | 1   | 1   | 4   |
      And the autoscaler is running with:
        | scale-down-gpu-utilization-threshold | 0.7 |
        | scale-down-unneeded-time             | 1m  |
      Then deployment "train" has 3 running pods in node group "old" for the next 3 minutes
      When deployment "train" is scaled to 2
      Then node group "old" has size 0 within 20 minutes
      And deployment "train" has 2 running pods in node group "new"
