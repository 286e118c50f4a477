@profile:resource-metrics @core
Feature: An HPA's behavior paces it

  The load is memory, which changes at once: a rate of CPU would pass through
  the values between. Each behavior has its own rule for scaling up, because
  the default one's 15 seconds would cap the scaled clock at 15.

  Background:
    Given node groups:
      | name | size | min | max | cpu |
      | a    | 1    | 1   | 1   | 64  |

  Rule: Growth

    Background:
      Given a deployment "web" with 1 replica requesting 1 CPU and 100Mi
      And container "app" of deployment "web" uses 4Gi memory

    @id:hpa-up-default-limit
    Scenario: With no behavior, a step reaches 4 or doubles
      When an HPA for deployment "web" with 1 to 10 replicas targeting 50% memory
      Then the replicas of deployment "web" have been 1, 4, 8, 10
      And HPA "web" has had condition ScalingLimited True with reason ScaleUpLimit
      And HPA "web" has had condition AbleToScale True with reason SucceededRescale

    @id:hpa-up-<id>-limit
    Scenario Outline: A policy of <type> limits each step
      When an HPA for deployment "web" with:
        """
        maxReplicas: <max>
        metrics: [{type: Resource, resource: {name: memory, target: {type: Utilization, averageUtilization: 50}}}]
        behavior:
          scaleUp: {policies: [{type: <type>, value: <value>, periodSeconds: 120}]}
        """
      Then the replicas of deployment "web" have been <history>
      And the replicas of deployment "web" never change twice in 1 minute

      Examples:
        | id      | type    | value | max | history |
        | pods    | Pods    | 2     | 5   | 1, 3, 5 |
        | percent | Percent | 100   | 4   | 1, 2, 4 |

    @id:hpa-up-disabled
    Scenario: Scaling up can be switched off
      When an HPA for deployment "web" with:
        """
        maxReplicas: 5
        metrics: [{type: Resource, resource: {name: memory, target: {type: Utilization, averageUtilization: 50}}}]
        behavior:
          scaleUp: {selectPolicy: Disabled}
        """
      Then HPA "web" has had condition ScalingLimited True with reason ScaleUpLimit
      And deployment "web" never has more than 1 replica

    @id:hpa-up-window
    Scenario: A long window delays it
      When an HPA for deployment "web" with:
        """
        maxReplicas: 5
        metrics: [{type: Resource, resource: {name: memory, target: {type: Utilization, averageUtilization: 50}}}]
        behavior:
          scaleUp: {stabilizationWindowSeconds: 300, policies: [{type: Pods, value: 9, periodSeconds: 60}]}
        """
      Then the replicas of deployment "web" have been 1, 5 within 6 minutes, but not before 4m45s
      And HPA "web" has had condition AbleToScale True with reason ScaleUpStabilized

    @id:hpa-window-and-limit
    Scenario: A window and a policy both apply
      When an HPA for deployment "web" with:
        """
        maxReplicas: 3
        metrics: [{type: Resource, resource: {name: memory, target: {type: Utilization, averageUtilization: 50}}}]
        behavior:
          scaleUp: {stabilizationWindowSeconds: 240, policies: [{type: Pods, value: 1, periodSeconds: 120}]}
        """
      Then deployment "web" has 1 replica for the next 2 minutes
      And the replicas of deployment "web" have been 1, 2, 3 within 5 minutes, but not before 3m45s
      And the replicas of deployment "web" never change twice in 1 minute

  Rule: Shrinking

    Background:
      Given a deployment "web" with 8 replicas requesting 1 CPU and 100Mi

    @id:hpa-down-window
    Scenario: A short window hastens it
      Given the metrics API lists 8 pods of deployment "web"
      When an HPA for deployment "web" with:
        """
        maxReplicas: 8
        metrics: [{type: Resource, resource: {name: memory, target: {type: Utilization, averageUtilization: 50}}}]
        behavior:
          scaleUp: {selectPolicy: Disabled}
          scaleDown: {stabilizationWindowSeconds: 60}
        """
      Then the replicas of deployment "web" have been 8, 1 within 2 minutes, but not before 45 seconds
      And HPA "web" has had condition AbleToScale True with reason ScaleDownStabilized

    @id:hpa-down-<id>-limit
    Scenario Outline: A policy of <type> limits each step
      Given the metrics API lists 8 pods of deployment "web"
      When an HPA for deployment "web" with:
        """
        minReplicas: 2
        maxReplicas: 8
        metrics: [{type: Resource, resource: {name: memory, target: {type: Utilization, averageUtilization: 50}}}]
        behavior:
          scaleUp: {selectPolicy: Disabled}
          scaleDown: {stabilizationWindowSeconds: 0, policies: [{type: <type>, value: <value>, periodSeconds: 120}]}
        """
      Then the replicas of deployment "web" have been <history>
      And the replicas of deployment "web" never change twice in 1 minute

      Examples:
        | id      | type    | value | history |
        | pods    | Pods    | 3     | 8, 5, 2 |
        | percent | Percent | 50    | 8, 4, 2 |

    @id:hpa-down-disabled
    Scenario: Scaling down can be switched off
      When an HPA for deployment "web" with:
        """
        maxReplicas: 8
        metrics: [{type: Resource, resource: {name: memory, target: {type: Utilization, averageUtilization: 50}}}]
        behavior:
          scaleUp: {selectPolicy: Disabled}
          scaleDown: {stabilizationWindowSeconds: 0, selectPolicy: Disabled}
        """
      Then HPA "web" has had condition ScalingLimited True with reason ScaleDownLimit
      And deployment "web" never has fewer than 8 replicas

  Rule: Steadiness

    Background:
      Given a deployment "web" with 2 replicas requesting 1 CPU and 100Mi

    @id:hpa-two-windows
    Scenario: Windows in both directions ride out a spike and a dip
      Given deployment "web" has this total load over time:
        | after     | memory |
        | 0 seconds | 100Mi  |
        | 2 minutes | 300Mi  |
        | 4 minutes | 20Mi   |
        | 6 minutes | 100Mi  |
      When an HPA for deployment "web" with:
        """
        maxReplicas: 9
        metrics: [{type: Resource, resource: {name: memory, target: {type: Utilization, averageUtilization: 50}}}]
        behavior:
          scaleUp: {stabilizationWindowSeconds: 600, policies: [{type: Pods, value: 9, periodSeconds: 60}]}
          scaleDown: {stabilizationWindowSeconds: 600}
        """
      Then deployment "web" has 2 replicas for the next 6 minutes
      And HPA "web" has had condition AbleToScale True with reason ScaleUpStabilized
      And HPA "web" has had condition AbleToScale True with reason ScaleDownStabilized

    @id:hpa-large-tolerance @since-kubernetes:1.33
    Scenario: A large tolerance lets a load pass that would double the pods
      Given deployment "web" has a total load of 200Mi memory
      When an HPA for deployment "web" with:
        """
        maxReplicas: 9
        metrics: [{type: Resource, resource: {name: memory, target: {type: Utilization, averageUtilization: 50}}}]
        behavior:
          scaleUp: {tolerance: "1.5", policies: [{type: Pods, value: 9, periodSeconds: 60}]}
        """
      Then HPA "web" measures 100% memory
      When deployment "web" has a total load of 280Mi memory
      Then the replicas of deployment "web" have been 2, 6
