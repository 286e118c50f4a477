@bug:1943194 @requires:admission-webhooks
Feature: A GPU limit that can limit nothing draws a warning

  A GPU limit of the type nvidia.com/gpu was accepted in silence, and limited nothing.
  The type must be the value of a node label, and that text cannot be one.

  @catches:gpu-type-unchecked
  Scenario: A type that is no label's value gets one, and a sound type does not
    # symptom: ^no warning$
    Given the operator is running with its webhooks
    Then this object would be accepted with the warning "nvidia.com/gpu":
      """
      apiVersion: autoscaling.openshift.io/v1
      kind: ClusterAutoscaler
      metadata: {name: default}
      spec:
        resourceLimits:
          gpus: [{type: nvidia.com/gpu, min: 0, max: 1}]
      """
    And this object would be accepted with no warning:
      """
      apiVersion: autoscaling.openshift.io/v1
      kind: ClusterAutoscaler
      metadata: {name: default}
      spec:
        resourceLimits:
          gpus: [{type: nvidia-t4, min: 0, max: 1}]
      """
