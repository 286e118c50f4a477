Feature: Each condition on metrics, HPAs and replicas fails when it is false

  Background:
    Given node groups:
      | name | size | min | max |
      | a    | 1    | 1   | 2   |
    And a deployment "web" with 1 replica requesting 3 CPU and 1Gi

  Scenario: HPA status
    Given an HPA for deployment "web" with 1 to 2 replicas targeting 50% CPU
    # ends here: seen: +AbleToScale True
    Then HPA "web" has condition AbleToScale False within 1 second

  Scenario: HPA reason
    Given an HPA for deployment "web" with 1 to 2 replicas targeting 50% CPU
    # ends here: seen: +AbleToScale True
    Then HPA "web" has condition AbleToScale True with reason Whim within 1 second

  Scenario: metrics
    Given container "app" of deployment "web" uses 992m CPU
    # ends here: seen: +cpu 992m
    Then the metrics of deployment "web" show container "app" using 991m CPU

  Scenario: metrics of a pod that is not listed
    Given deployment "web" is scaled to 2
    # ends here: seen: +pod web-\S+ is not listed
    Then the metrics of deployment "web" show container "app" using 0 CPU

  Scenario: metrics of no pods
    Given deployment "web" is scaled to 0
    # ends here: seen: +there are no pods
    Then the metrics of deployment "web" show container "app" using 0 memory

  Scenario: a condition that an HPA never had
    Given an HPA for deployment "web" with 1 to 2 replicas targeting 50% CPU
    # ends here: seen: +none
    Then HPA "web" has had condition AbleToScale False within 1 second

  Scenario: what an HPA measures
    Given container "app" of deployment "web" uses 992m CPU
    And an HPA for deployment "web" with 1 to 2 replicas targeting 50% CPU
    # ends here: seen: +cpu 33%
    Then HPA "web" measures 34% CPU within 1 minute

  Scenario: what an HPA does not measure
    Given an HPA for deployment "web" with 1 to 2 replicas targeting 50% CPU
    # ends here: seen: +no utilisation of memory
    Then HPA "web" measures at most 100% memory within 1 minute

  Scenario: a ceiling on usage
    Given container "app" of deployment "web" uses 992m CPU
    # ends here: seen: +cpu 992m
    Then the metrics of deployment "web" show container "app" using at most 991m CPU or nothing

  Scenario: no figure is not below a ceiling
    Given the samples of deployment "web" are missing
    # ends here: is not listed
    Then the metrics of deployment "web" show container "app" using at most 1 CPU

  Scenario: listed pods
    # ends here: seen: +1 listed
    Then the metrics API lists 2 pods of deployment "web"

  Scenario: listed nodes
    # ends here: seen: +1 listed
    Then the metrics API lists 2 nodes of "a"

  Scenario: usage of nodes
    Given container "app" of deployment "web" uses 992m CPU
    # ends here: seen: +cpu 992m
    Then the metrics of node group "a" show 1 CPU in total

  Scenario: a node that is not listed uses no 0
    Given the kubelets of "a" answer with errors
    # ends here: seen: +a node is not listed
    Then the metrics of node group "a" show 0 CPU in total

  Scenario: a reply
    Given container "app" of deployment "web" uses 992m CPU
    # ends here: seen: +items is .*992m
    Then the reply to "/apis/metrics.k8s.io/v1beta1/pods" matches:
      """
      items: [{containers: [{usage: {cpu: 1}}]}]
      """

  Scenario: an error matches nothing
    # ends here: not found
    Then the reply to "/apis/metrics.k8s.io/v1beta1/nodes/none" matches:
      """
      usage: null
      """

  Scenario: items
    # ends here: seen: +1 items
    Then the reply to "/apis/metrics.k8s.io/v1beta1/nodes" lists 2 items

  Scenario: what is no list
    # ends here: seen: +it is no list
    Then the reply to "/apis/metrics.k8s.io/v1beta1" lists 0 items

  Scenario: a status
    # ends here: seen: +200: OK
    Then the reply to "/apis/metrics.k8s.io/v1beta1/nodes" has the status 404

  Scenario: ready pods
    Given deployment "web" becomes unready
    # ends here: seen: +ready pods 0
    Then deployment "web" has 1 ready pod

  Scenario: a history with a step left out
    Given deployment "web" is scaled to 2
    And deployment "web" is scaled to 3
    # ends here: seen: +replicas \[1, 2, 3\]
    Then the replicas of deployment "web" have been 1, 3

  Scenario: a peak that is over
    Given deployment "web" is scaled to 3
    And deployment "web" is scaled to 1
    # ends here: seen: +at 0s: replicas 3
    Then deployment "web" never has more than 2 replicas

  Scenario: a dip that is over
    Given deployment "web" is scaled to 0
    And deployment "web" is scaled to 1
    # ends here: seen: +at 0s: replicas 0
    Then deployment "web" never has fewer than 1 replica

  Scenario: changes in haste
    Given deployment "web" is scaled to 2
    And 59 seconds pass
    And deployment "web" is scaled to 3
    # ends here: seen: +at 59s: replicas 3
    Then the replicas of deployment "web" never change twice in 1 minute

  Scenario: a history that began too late
    Given the bounds of "a" are changed to 0 and 2
    And the autoscaler is running
    And deployment "web" is scaled to 2
    And node group "a" has size 2
    # ends here: seen: .*replicas 1
    Then MachineSet "a" never has fewer than 2 replicas

  Scenario: a reply from before the step
    Given the metrics API lists 1 pod of deployment "web"
    And deployment "web" is scaled to 0
    # ends here: seen: +0 listed
    Then the metrics API lists 1 pod of deployment "web" for the next 1 second

  Scenario: another beginning
    Given deployment "web" is scaled to 3
    And deployment "web" is scaled to 2
    And the replicas of deployment "web" have been 1, 3 and so on
    # ends here: seen: +replicas \[1, 3, 2\]
    Then the replicas of deployment "web" have been 1, 2 and so on within 1 second

  Scenario: a pod that lacks no container
    Given the metrics API lists 1 pod of deployment "web"
    # ends here: seen: +0 listed
    Then the metrics API lists 1 pod of deployment "web" without container "app" within 1 second
