@profile:ai-conformance @core
Feature: The autoscaling requirements of Kubernetes AI Conformance, on simulated GPUs

  The scenarios follow the steps and the deadlines of that programme's two tests.
  No container runs here and no GPU is real, so a pass is no CNCF certificate.

  @timer:aws-refresh @timer:scale-down-unneeded-time @id:ai-cluster-autoscaling
  Scenario: The group with the accelerator that pods ask for grows and shrinks with them
    Given node groups:
      | name  | size | min | max | gpu | labels                                                         |
      | other | 1    | 1   | 4   | 1   | cluster-api/accelerator=t4, k8s.amazonaws.com/accelerator=t4   |
      | gpu   | 2    | 0   | 4   | 1   | cluster-api/accelerator=a10, k8s.amazonaws.com/accelerator=a10 |
    And a deployment "model" with 2 replicas requesting 100m CPU and 1Gi, and this pod spec:
      """
      nodeSelector: {cluster-api/accelerator: a10}
      containers: [{name: app, resources: {limits: {nvidia.com/gpu: 1}}}]
      """
    And this object:
      """
      apiVersion: policy/v1
      kind: PodDisruptionBudget
      metadata: {name: model}
      spec: {maxUnavailable: 0, selector: {matchLabels: {app: model}}}
      """
    And the autoscaler is running
    When a deployment "extra" with 1 replica requesting 100m CPU and 1Gi, and this pod spec:
      """
      nodeSelector: {cluster-api/accelerator: a10}
      containers: [{name: app, resources: {limits: {nvidia.com/gpu: 1}}}]
      """
    Then deployment "extra" has 1 running pod in node group "gpu" within 20 minutes
    And node group "gpu" has 3 ready nodes
    When deployment "extra" is scaled to 0
    Then node group "gpu" has 2 ready nodes within 30 minutes
    And deployment "model" has 2 running pods
    And no machine of "other" has been launched

  @id:ai-pod-autoscaling
  Scenario: An HPA scales pods with accelerators by a custom metric
    Given nodes outside any group:
      | name  | gpu |
      | gpu-1 | 1   |
      | gpu-2 | 1   |
    And a deployment "model" with 1 replica requesting 100m CPU and 1Gi, and this pod spec:
      """
      containers: [{name: app, resources: {limits: {nvidia.com/gpu: 1}}}]
      """
    And deployment "model" has a total load of 1 in the custom metric "in_flight"
    And an HPA for deployment "model" with:
      """
      maxReplicas: 2
      metrics:
        - type: Pods
          pods: {metric: {name: in_flight}, target: {type: AverageValue, averageValue: 10}}
      """
    Then deployment "model" has 1 replica for the next 1 minute
    When deployment "model" has a total load of 100 in the custom metric "in_flight"
    Then deployment "model" has 2 running pods within 10 minutes
    When deployment "model" has a total load of 2 in the custom metric "in_flight"
    Then deployment "model" has 1 replica within 10 minutes
    And the replicas of deployment "model" have been 1, 2, 1
