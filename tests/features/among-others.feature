Feature: Scenarios in a cluster that holds tests/cli/kind/theirs.yaml

  Background:
    Given node groups:
      | name | size | min | max |
      | a    | 1    | 1   | 3   |

  Scenario: Pods fill the simulated nodes to the brim, and keep off the real one
    Given the autoscaler is running with:
      | scale-down-unneeded-time   | 1m |
      | scale-down-delay-after-add | 1m |
    When a deployment "web" with 8 replicas requesting 1 CPU and 1Gi
    Then deployment "web" has 8 running pods in node group "a"
    And node group "a" has size 2
    When the pods of deployment "web" are patched with:
      """
      metadata: {annotations: {touched: "yes"}}
      """
    And deployment "web" is scaled to 0
    Then node group "a" has size 1 within 10 minutes

  Scenario: What it makes is labelled
    Given these objects:
      """
      {apiVersion: v1, kind: Namespace, metadata: {name: ours}}
      ---
      {apiVersion: v1, kind: ConfigMap, metadata: {name: held, namespace: ours, finalizers: [example.com/hold]}}
      """
    Then ConfigMap "ours/held" matches:
      """
      metadata: {labels: {plimsoll.dev/part-of: harness}}
      """

  Scenario: Metrics need a way back to this machine
    Then the metrics API lists 1 node of "a"

  Scenario: Theirs is not deleted
    When ConfigMap "prices" is deleted
    Then Node "control-plane" exists

  Scenario: Theirs is not patched
    Given deployment "shop" exists
    When deployment "shop" is patched with:
      """
      spec: {replicas: 2}
      """
    Then Node "control-plane" exists

  Scenario: Theirs is not replaced
    When this object:
      """
      {apiVersion: v1, kind: ConfigMap, metadata: {name: prices}, data: {tea: "4"}}
      """
    Then Node "control-plane" exists

  Scenario: Theirs takes no load
    Given deployment "shop" exists
    When deployment "shop" has a total load of 1 CPU
    Then Node "control-plane" exists
