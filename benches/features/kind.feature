Feature: A scenario after which the controller-manager must restart

  Scenario: A group grows for 20 pods, and a new kind is served
    Given node groups:
      | name | size | min | max |
      | a    | 1    | 1   | 5   |
    And the autoscaler is running
    When a deployment "web" with 20 replicas requesting 500m CPU and 1Gi
    Then node group "a" has 3 ready nodes within 10 minutes
    When these objects:
      """
      apiVersion: apiextensions.k8s.io/v1
      kind: CustomResourceDefinition
      metadata: {name: widgets.example.com}
      spec:
        group: example.com
        scope: Namespaced
        names: {kind: Widget, plural: widgets}
        versions:
          - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
      """
    Then CustomResourceDefinition "widgets.example.com" exists
