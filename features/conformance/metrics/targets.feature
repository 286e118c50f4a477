@profile:resource-metrics @core
Feature: An HPA scales anything that has a scale

  Background:
    Given node groups:
      | name | size | min | max | cpu |
      | a    | 1    | 1   | 1   | 64  |

  @id:hpa-<id>
  Scenario Outline: A <kind> grows, stays, and shrinks
    Given the objects in "objects/<id>.yaml"
    And <kind> "web" has a total load of 1400m CPU
    When an HPA for <kind> "web" with 1 to 9 replicas targeting 50% CPU
    Then <kind> "web" has 3 replicas
    And <kind> "web" has 3 replicas for the next <hold>
    When <kind> "web" has a total load of 200m CPU
    Then <kind> "web" has 1 replica within 10 minutes
    And <kind> "web" never has more than 3 replicas

    Examples:
      | kind                  | id                     | hold       |
      | ReplicaSet            | replica-set            | 15 seconds |
      | ReplicationController | replication-controller | 5 minutes  |

  Rule: A custom resource names its pods in a selector

    Background:
      Given the objects in "objects/widget.yaml"
      And a deployment "web" with 1 replica requesting 1 CPU and 100Mi
      And container "app" of deployment "web" uses 1400m CPU

    @id:hpa-custom-resource
    Scenario: It is scaled once it has one
      When an HPA for Widget "web" with 1 to 9 replicas targeting 50% CPU
      Then HPA "web" has had condition ScalingActive False with reason InvalidSelector
      When Widget "web" is patched with:
        """
        spec: {selector: app=web}
        """
      Then Widget "web" has 3 replicas

    @id:hpa-update-refused
    Scenario: A scale that its schema refuses is reported
      Given Widget "web" is patched with:
        """
        spec: {selector: app=web}
        """
      And container "app" of deployment "web" uses 3 CPU
      When an HPA for Widget "web" with 1 to 9 replicas targeting 50% CPU
      Then HPA "web" has condition AbleToScale False with reason FailedUpdateScale
      And there is a "FailedRescale" event for HPA "web"
