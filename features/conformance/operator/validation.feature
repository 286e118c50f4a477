@profile:operator
Feature: Invalid objects are refused, and have no effect

  The webhooks refuse them. One that gets in while the webhooks are down is
  reported, and nothing is made of it. No rule here is one that a schema checks.

  @requires:admission-webhooks
  Rule: With the webhooks

    Background:
      Given the operator is running with its webhooks

    @id:webhook-name
    Scenario: Only a ClusterAutoscaler named default is let in
      Then this object is rejected with "is invalid, only \"default\" is allowed":
        """
        apiVersion: autoscaling.openshift.io/v1
        kind: ClusterAutoscaler
        metadata: {name: second}
        spec: {}
        """

    @id:webhook-limits
    Scenario: No limit may have its maximum below its minimum
      Then these objects are rejected with "Max must be greater than or equal to Min":
        """
        apiVersion: autoscaling.openshift.io/v1
        kind: ClusterAutoscaler
        metadata: {name: default}
        spec: {resourceLimits: {cores: {min: 8, max: 7}}}
        ---
        apiVersion: autoscaling.openshift.io/v1
        kind: ClusterAutoscaler
        metadata: {name: default}
        spec: {resourceLimits: {memory: {min: 8, max: 7}}}
        ---
        apiVersion: autoscaling.openshift.io/v1
        kind: ClusterAutoscaler
        metadata: {name: default}
        spec: {resourceLimits: {gpus: [{type: t4, min: 8, max: 7}]}}
        """

    @id:webhook-bounds
    Scenario: A MachineAutoscaler's bounds may be equal, but not upside down
      Then this object is rejected with "max replicas must be greater than or equal to min":
        """
        apiVersion: autoscaling.openshift.io/v1beta1
        kind: MachineAutoscaler
        metadata: {name: a}
        spec:
          minReplicas: 3
          maxReplicas: 2
          scaleTargetRef: {apiVersion: machine.openshift.io/v1beta1, kind: MachineSet, name: a}
        """
      When this object:
        """
        apiVersion: autoscaling.openshift.io/v1beta1
        kind: MachineAutoscaler
        metadata: {name: a}
        spec:
          minReplicas: 2
          maxReplicas: 2
          scaleTargetRef: {apiVersion: machine.openshift.io/v1beta1, kind: MachineSet, name: a}
        """
      Then MachineAutoscaler "a" exists

  Rule: Without them

    @core @id:invalid-name
    Scenario: A ClusterAutoscaler of another name is not deployed
      When this object:
        """
        apiVersion: autoscaling.openshift.io/v1
        kind: ClusterAutoscaler
        metadata: {name: second}
        spec: {}
        """
      Then Deployment "openshift-machine-api/cluster-autoscaler-second" does not exist for the next 2 minutes
      And Deployment "openshift-machine-api/cluster-autoscaler-default" does not exist for the next 1 minute
      When this object:
        """
        apiVersion: autoscaling.openshift.io/v1
        kind: ClusterAutoscaler
        metadata: {name: default}
        spec: {}
        """
      Then Deployment "openshift-machine-api/cluster-autoscaler-default" exists

    @requires:operator-events
    Scenario Outline: An invalid ClusterAutoscaler is reported
      When this object:
        """
        apiVersion: autoscaling.openshift.io/v1
        kind: ClusterAutoscaler
        metadata: {name: default}
        spec: <spec>
        """
      Then there is a "FailedValidation" event for ClusterAutoscaler "default" containing "<message>"
      And Deployment "openshift-machine-api/cluster-autoscaler-default" does not exist for the next 1 minute

      @id:invalid-scale-down-time
      Examples: A negative time
        | spec                                            | message                    |
        | {scaleDown: {enabled: true, unneededTime: -5m}} | cannot use a negative time |

      @id:invalid-scale-up-time
      Examples: A negative delay
        | spec                                 | message                    |
        | {scaleUp: {newPodScaleUpDelay: -5m}} | cannot use a negative time |

      @id:invalid-threshold
      Examples: A threshold of nothing
        | spec                                                      | message         |
        | {scaleDown: {enabled: true, utilizationThreshold: "0.0"}} | between 0 and 1 |
