@bug:kubernetes/autoscaler#6090 @requires:scale-from-zero @requires:volume-topology
Feature: An empty auto scaling group grows for a pod with an EBS volume

  A pod with an EBS volume stayed Pending, though an empty group was in the
  volume's zone. The node that the autoscaler foresaw lacked the EBS driver's
  own zone label, which the volume asks for.

  @catches:ebs-zone-not-in-template
  Scenario: The group in the volume's zone grows, with no tag for that label
    # symptom: ^sizes a 0, b 0$
    Given AWS auto scaling groups:
      | name | size | min | max | zone       | tags                                   |
      | a    | 0    | 0   | 2   | us-east-1a | k8s.io/cluster-autoscaler/enabled=true |
      | b    | 0    | 0   | 2   | us-east-1b | k8s.io/cluster-autoscaler/enabled=true |
    And the objects in "objects/ebs-volume.yaml"
    And the autoscaler is running
    When a deployment "db" with 1 replica requesting 3 CPU and 1Gi, and this pod spec:
      """
      volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
      """
    Then the node groups have sizes:
      | name | size |
      | a    | 0    |
      | b    | 1    |
    And deployment "db" has 1 running pod
