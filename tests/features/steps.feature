Feature: Steps that the bug features leave out

  Background:
    Given machine sets on AWS:
      | name | size | min | max | zone       |
      | a    | 1    | 0   | 3   | us-east-2b |
    And a deployment "web" with 1 replica requesting 3 CPU and 1Gi

  Scenario: A disruption budget holds up a Machine's drain
    Given the objects in "budget.yaml"
    When MachineSet "a" is patched with:
      """
      spec: {replicas: 0}
      """
    Then node group "a" has 1 machine in phase Deleting for the next 30 minutes
    And deployment "web" has 1 running pod
    When PodDisruptionBudget "web" is deleted
    Then deployment "web" has 1 pending pod within 0 seconds
    And node group "a" has 0 machines in phase Deleting
    And node group "a" has 0 ready nodes

  Scenario: A Machine that cannot launch is Failed
    Given new nodes of "a" fail to launch
    When MachineSet "a" is patched with:
      """
      spec: {replicas: 2}
      """
    Then a machine of "a" has gone through the phases Provisioning, Failed
    And MachineSet "a" matches for the next 5 minutes:
      """
      status: {replicas: 2, readyReplicas: 1}
      """

  Scenario: The operator follows its resources
    Given a ClusterAutoscaler with:
      """
      logVerbosity: 1
      """
    Then the autoscaler log does not contain "Starting main loop" for the next 1 minute
    When the bounds of "a" are changed to 1 and 5
    Then MachineSet "a" matches:
      """
      metadata:
        annotations:
          machine.openshift.io/cluster-api-autoscaler-node-group-min-size: "1"
          machine.openshift.io/cluster-api-autoscaler-node-group-max-size: "5"
      """
    When ClusterAutoscaler "default" is patched with:
      """
      spec: {logVerbosity: 4}
      """
    Then the autoscaler has the argument "--v=4" for the next 1 minute
    And the autoscaler log contains "Starting main loop"
    When MachineAutoscaler "a" is deleted
    Then MachineAutoscaler "a" does not exist
    And MachineSet "a" matches:
      """
      metadata:
        annotations:
          machine.openshift.io/cluster-api-autoscaler-node-group-max-size: null
      """

  Scenario Outline: Deleting the ClusterAutoscaler stops the autoscaler
    Given a ClusterAutoscaler with:
      """
      """
    Then deployment "openshift-machine-api/cluster-autoscaler-default" has 1 running pod
    When ClusterAutoscaler "default" <is deleted>
    And deployment "web" is scaled to 2
    Then Deployment "openshift-machine-api/cluster-autoscaler-default" does not exist for the next 1 minute
    And ClusterAutoscaler "default" does not exist
    And node group "a" has size 1 for the next 5 minutes

    Examples:
      | is deleted                   |
      | is deleted                   |
      | is deleted in the foreground |

  Scenario: A restart makes the autoscaler forget its timers
    Given deployment "web" is scaled to 0
    And the autoscaler is running
    When 9 minutes pass
    And the autoscaler restarts
    Then node group "a" has size 1 for the next 9 minutes
    And node group "a" has size 0 within 2 minutes

  Scenario: A total load is shared among the ready pods
    Given a deployment "api" with 2 replicas requesting 100m CPU and 1Mi
    When deployment "api" has a total load of 1 CPU
    Then the metrics of deployment "api" show container "app" using 0.5 CPU
    When deployment "api" is scaled to 4
    Then the metrics of deployment "api" show container "app" using 250m CPU

  Scenario: A load follows its table, until a later step overrides it
    Given deployment "web" has this total load over time:
      | after      | cpu | memory |
      | 0 seconds  | 1   | 10Mi   |
      | 5 minutes  | 2   |        |
      | 20 minutes | 3   |        |
    Then the metrics of deployment "web" show container "app" using 1 CPU
    And the metrics of deployment "web" show container "app" using 1 CPU for the next 3 minutes
    And the metrics of deployment "web" show container "app" using 2 CPU within 2 minutes
    And the metrics of deployment "web" show container "app" using 10Mi memory
    When deployment "web" has a total load of 2 CPU
    Then the metrics of deployment "web" show container "app" using 2 CPU for the next 20 minutes

  Scenario: A restart is counted, and begins the start-up again
    Given this object:
      """
      apiVersion: v1
      kind: Pod
      metadata: {name: slow}
      spec:
        containers: [{name: app, image: app, readinessProbe: {tcpSocket: {port: 80}, initialDelaySeconds: 120}}]
      """
    And container "app" of Pod "slow" uses 1 CPU for its first 2 minutes
    And 3 minutes pass
    When container "app" of Pod "slow" restarts
    Then Pod "slow" matches for the next 1 minute:
      """
      status: {containerStatuses: [{restartCount: 1, ready: false}]}
      """
    And the metrics of Pod "slow" show container "app" using 1 CPU within 1 second
    And Pod "slow" matches within 1 minute:
      """
      status: {conditions: [{type: Ready, status: "True"}]}
      """
    And the metrics of Pod "slow" show container "app" using 0 CPU

  Scenario: Changes that are far enough apart
    Given deployment "web" is scaled to 2
    And 1 minute passes
    And deployment "web" is scaled to 3
    Then the replicas of deployment "web" never change twice in 1 minute

  Scenario: A manifest can bring its own kind
    Given these objects:
      """yaml
      apiVersion: apiextensions.k8s.io/v1
      kind: CustomResourceDefinition
      metadata: {name: widgets.example.com}
      spec:
        group: example.com
        scope: Namespaced
        names: {kind: Widget, plural: widgets}
        versions:
          - name: v1
            served: true
            storage: true
            schema:
              openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
      ---
      apiVersion: example.com/v1
      kind: Widget
      metadata: {name: w}
      spec: {parts: [{size: 1}, {size: 2}]}
      """
    Then Widget "default/w" matches:
      """
      spec: {parts: [{size: 2}]}
      """

  Scenario: A state that lasts exactly 30 seconds has held
    When MachineSet "a" is patched with:
      """
      spec: {replicas: 2}
      """
    Then node group "a" has 1 machine in phase Provisioning
    And node group "a" has 1 machine in phase Provisioned

  Scenario: A pod that comes back to a drained node breaks no invariant
    Given a deployment "hardy" with 1 replica requesting 1 CPU and 1Gi, and this pod spec:
      """
      tolerations: [{operator: Exists}]
      """
    When MachineSet "a" is patched with:
      """
      spec: {replicas: 0}
      """
    Then node group "a" has 0 ready nodes

  Scenario: Kinds are found while the API server lists a custom metric
    Given the custom metric "requests" is 10 in the pods of deployment "web"
    Then the reply to "/apis/custom.metrics.k8s.io/v1beta2" matches:
      """
      resources: [{name: pods/requests}]
      """
    # A change to an APIService makes the API server read that API's resources again.
    When APIService "v1beta2.custom.metrics.k8s.io" is patched with:
      """
      spec: {versionPriority: 17}
      """
    And 1 minute passes
    And the custom metric "hits" of Deployment "web" is 3
    Then Namespace "default" exists
    And the reply to "/apis/custom.metrics.k8s.io/v1beta2/namespaces/default/deployments.apps/web/hits" lists 1 item
