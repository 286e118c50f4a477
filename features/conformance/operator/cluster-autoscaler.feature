@profile:operator
Feature: A ClusterAutoscaler becomes a running autoscaler

  Background:
    Given machine sets on AWS:
      | name | size | min | max |
      | a    | 1    | 1   | 3   |

  @core @id:operator-deploys
  Scenario: The autoscaler is deployed, and scales
    When a ClusterAutoscaler with:
      """
      {}
      """
    Then Deployment "openshift-machine-api/cluster-autoscaler-default" matches:
      """
      status: {availableReplicas: 1, conditions: [{type: Available, status: "True"}]}
      """
    When a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
    Then node group "a" has size 2

  @requires:upstream-arguments @id:operator-general-fields
  Scenario: The general fields become arguments
    When a ClusterAutoscaler with:
      """
      maxPodGracePeriod: 90
      maxNodeProvisionTime: 20m
      podPriorityThreshold: -5
      logVerbosity: 3
      skipNodesWithLocalStorage: false
      ignoreDaemonsetsUtilization: true
      balanceSimilarNodeGroups: true
      balancingIgnoredLabels: [example.com/rack]
      """
    Then Deployment "openshift-machine-api/cluster-autoscaler-default" matches:
      """
      spec:
        template:
          spec:
            containers:
              - args:
                  - --max-graceful-termination-sec=90
                  - --max-node-provision-time=20m
                  - --expendable-pods-priority-cutoff=-5
                  - --v=3
                  - --skip-nodes-with-local-storage=false
                  - --ignore-daemonsets-utilization=true
                  - --balance-similar-node-groups=true
                  - --balancing-ignore-label=example.com/rack
      """

  @requires:upstream-arguments @id:operator-scale-up-fields
  Scenario: So do the limits, and the fields about growth
    When a ClusterAutoscaler with:
      """
      resourceLimits:
        maxNodesTotal: 9
        cores: {min: 1, max: 64}
        memory: {min: 2, max: 256}
        gpus: [{type: t4, min: 0, max: 8}, {type: a100, min: 0, max: 2}]
      scaleUp: {newPodScaleUpDelay: 30s}
      expanders: [Priority, LeastWaste, Random]
      enforceNodeGroupMinSize: Enabled
      startupTaints: [example.com/cni]
      """
    Then Deployment "openshift-machine-api/cluster-autoscaler-default" matches:
      """
      spec:
        template:
          spec:
            containers:
              - args:
                  - --max-nodes-total=9
                  - --cores-total=1:64
                  - --memory-total=2:256
                  - --gpu-total=t4:0:8
                  - --gpu-total=a100:0:2
                  - --new-pod-scale-up-delay=30s
                  - --expander=priority,least-waste,random
                  - --enforce-node-group-min-size=true
                  - --startup-taint=example.com/cni
      """

  @requires:upstream-arguments @id:operator-scale-down-fields
  Scenario: So do the fields about shrinking, unless it is off
    When a ClusterAutoscaler with:
      """
      scaleDown:
        enabled: true
        delayAfterAdd: 1m
        delayAfterDelete: 2m
        delayAfterFailure: 3m
        unneededTime: 4m
        utilizationThreshold: "0.4"
        cordonNodeBeforeTerminating: Disabled
      """
    Then Deployment "openshift-machine-api/cluster-autoscaler-default" matches:
      """
      spec:
        template:
          spec:
            containers:
              - args:
                  - --scale-down-enabled=true
                  - --scale-down-delay-after-add=1m
                  - --scale-down-delay-after-delete=2m
                  - --scale-down-delay-after-failure=3m
                  - --scale-down-unneeded-time=4m
                  - --scale-down-utilization-threshold=0.4
                  - --cordon-node-before-terminating=false
      """
    When ClusterAutoscaler "default" is patched with:
      """
      spec: {scaleDown: {enabled: false}}
      """
    Then the autoscaler has the argument "--scale-down-enabled=false"
    And the autoscaler does not have the argument "--scale-down-unneeded-time"

  Rule: The Deployment follows its ClusterAutoscaler

    Background:
      Given a ClusterAutoscaler with:
        """
        resourceLimits: {maxNodesTotal: 3}
        """

    @core @id:operator-update
    Scenario: A changed limit takes effect
      Given a deployment "web" with 3 replicas requesting 3 CPU and 1Gi
      And node group "a" has 2 ready nodes
      When ClusterAutoscaler "default" is patched with:
        """
        spec: {resourceLimits: null}
        """
      Then the autoscaler does not have the argument "--max-nodes-total"
      And node group "a" has size 3

    @core @id:operator-repairs-drift
    Scenario: A change to its pod spec is undone
      When Deployment "openshift-machine-api/cluster-autoscaler-default" is patched with:
        """
        spec: {template: {spec: {nodeSelector: {example.com/nowhere: "true"}}}}
        """
      Then Deployment "openshift-machine-api/cluster-autoscaler-default" matches:
        """
        spec: {template: {spec: {nodeSelector: {example.com/nowhere: null}}}}
        status: {replicas: 1, availableReplicas: 1}
        """

    @core @id:operator-recreates
    Scenario: It is made again when it is deleted
      When Deployment "openshift-machine-api/cluster-autoscaler-default" is deleted
      Then Deployment "openshift-machine-api/cluster-autoscaler-default" exists
      And the autoscaler has the argument "--max-nodes-total=3"

    @core @id:operator-deletion
    Scenario: It goes with the ClusterAutoscaler, and scaling stops
      When ClusterAutoscaler "default" is deleted
      Then Deployment "openshift-machine-api/cluster-autoscaler-default" does not exist
      When a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
      Then node group "a" has size 1 for the next 3 minutes

    @core @id:operator-foreground-deletion
    Scenario: It is not made again while the ClusterAutoscaler is being deleted
      Given ClusterAutoscaler "default" is patched with:
        """
        metadata: {finalizers: [example.com/hold]}
        """
      When ClusterAutoscaler "default" is deleted in the foreground
      Then Deployment "openshift-machine-api/cluster-autoscaler-default" does not exist
      And Deployment "openshift-machine-api/cluster-autoscaler-default" does not exist for the next 2 minutes
      And ClusterAutoscaler "default" exists

    @core @id:operator-keeps-last-valid
    Scenario: An invalid change leaves the autoscaler as it is
      When ClusterAutoscaler "default" is patched with:
        """
        spec: {resourceLimits: {cores: {min: 8, max: 4}}}
        """
      Then the autoscaler does not have the argument "--cores-total" for the next 3 minutes
      When ClusterAutoscaler "default" is patched with:
        """
        spec: {resourceLimits: {cores: {min: 8, max: 8}}}
        """
      Then the autoscaler has the argument "--cores-total=8:8"
