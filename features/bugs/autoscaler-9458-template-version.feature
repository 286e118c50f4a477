@bug:kubernetes/autoscaler#9458 @requires:scale-from-zero
Feature: A template is found in whichever version serves its kind

  An empty MachineDeployment never grew if its template's kind lacked the preferred
  version of its API group. The autoscaler waited for ever to list the kind in that
  version. It happens where two infrastructure providers are installed, and only one
  of them has moved on to v1beta2.

  @catches:template-in-preferred-version
  Scenario: An empty group grows from a template that is served only as v1beta1
    # symptom: ^size 0$
    Given these objects:
      """
      apiVersion: apiextensions.k8s.io/v1
      kind: CustomResourceDefinition
      metadata: {name: oldermachinetemplates.infrastructure.cluster.x-k8s.io}
      spec:
        group: infrastructure.cluster.x-k8s.io
        scope: Namespaced
        names: {kind: OlderMachineTemplate, plural: oldermachinetemplates}
        versions:
          - name: v1beta1
            served: true
            storage: true
            schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
      ---
      apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
      kind: OlderMachineTemplate
      metadata: {name: older}
      status: {capacity: {cpu: "4", memory: 16Gi}}
      """
    And Cluster API node groups:
      | name | size | min | max | version |
      | a    | 0    | 0   | 3   | v1beta2 |
    And the autoscaler is running
    And MachineDeployment "a" is patched with:
      """
      spec: {template: {spec: {infrastructureRef: {kind: OlderMachineTemplate, name: older}}}}
      """
    When a deployment "web" with 1 replica requesting 3 CPU and 1Gi
    Then node group "a" has size 1
    And deployment "web" has 1 running pod
