@profile:resource-metrics
Feature: What cannot be measured is left out

  An HPA is careful with a pod that has no metric, but believes one that has a
  wrong one. So the pipeline serves the true figure or none, and the trouble
  of one pod or node touches no other.

  Background:
    Given node groups:
      | name | size | min | max |
      | a    | 1    | 1   | 1   |
      | b    | 1    | 1   | 1   |
    And a deployment "web" with 2 replicas requesting 3 CPU and 100Mi
    And container "app" of deployment "web" uses 500m CPU
    And the metrics of deployment "web" show container "app" using 500m CPU

  @core @id:kubelet-<id>
  Scenario Outline: The kubelets of a group <fail>
    When the kubelets of "a" <fail>
    Then the metrics of deployment "web" show container "app" using 500m CPU or nothing for the next 1 minute
    And the metrics API lists 1 pod of deployment "web" within 10 minutes
    And the metrics API lists 0 nodes of "a"
    And the metrics API lists 1 node of "b"
    When the kubelets of "a" recover
    Then the metrics of deployment "web" show container "app" using 500m CPU or nothing for the next 1 minute
    And the metrics of deployment "web" show container "app" using 500m CPU

    Examples:
      | id          | fail                  |
      | unreachable | are unreachable       |
      | errors      | answer with errors    |
      | malformed   | serve malformed pages |
      | hang        | hang                  |

  @id:samples-<flaw>
  Scenario Outline: The samples of a pod are <flaw>
    When the samples of 1 pod of deployment "web" are <flaw>
    Then the metrics of deployment "web" show container "app" using 500m CPU or nothing for the next 1 minute
    And the metrics API lists 1 pod of deployment "web" with container "app" within 10 minutes
    When the samples of that pod are sound
    Then the metrics of deployment "web" show container "app" using 500m CPU or nothing for the next 1 minute
    And the metrics of deployment "web" show container "app" using 500m CPU

    @core
    Examples:
      | flaw    |
      | missing |

    @requires:withheld-samples
    Examples:
      | flaw     |
      | stale    |
      | NaN      |
      | negative |
      | falling  |
