@slip
Feature: Slips that only the record shows

  Each scenario would pass or fail whatever the autoscaler did, so it is invalid.

  Background:
    Given node groups:
      | name | size | min | max | taints                            | labels |
      | a    | 1    | 1   | 3   | example.com/slow:PreferNoSchedule | team=a |

  Rule: After a scale-up

    Background:
      Given the autoscaler is running with:
        | max-node-provision-time | 60m |
      And a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
      And node group "a" has size 2

    Scenario: an absent event in another letter case
      # ends here: "TriggeredScaleup" never appears in this scenario, but "TriggeredScaleUp" does
      Then there is no "TriggeredScaleup" event
      And node group "a" has size 2

    Scenario: an expected event that is misspelt
      # ends here: but "TriggeredScaleUp" does
      Then there is a "TrigeredScaleUp" event

    Scenario: the text of an absent event
      # ends here: this nearly does: pod triggered scale-up
      Then there is no "TriggeredScaleUp" event containing "Triggered scale up"

    Scenario: a misspelt argument
      # ends here: but "--max-node-provision-time=60m" does
      Then the autoscaler does not have the argument "--max-node-provison-time"

    Scenario: an argument with one dash
      # ends here: but "--max-node-provision-time=60m" does
      Then the autoscaler does not have the argument "-max-node-provision-time"

    Scenario: an argument whose value is written another way
      # ends here: but "--max-node-provision-time=60m" does
      Then the autoscaler does not have the argument "--max-node-provision-time=1h"

    Scenario: a misspelt line of the log
      # ends here: this nearly does: Starting main loop
      Then the autoscaler log does not contain "Startng main loop"

    Scenario: a regular expression as plain text
      # ends here: this nearly does: Starting main loop
      Then the autoscaler log does not contain "Starting .* loop"

    Scenario: plain text as a regular expression
      # ends here: does as plain text
      Then the autoscaler log does not match "1->2 (max: 3)"

    Scenario: a misspelt field of the status
      # ends here: the field "helth" never appears in this scenario, but "health" does
      Then the autoscaler's status matches:
        """
        clusterWide: {helth: null}
        """

    Scenario: a field of the status at the wrong level
      # ends here: but "clusterWide: \{health
      Then the autoscaler's status matches:
        """
        health: null
        """

    Scenario: a path written with dots
      # ends here: but "clusterWide" does
      Then the autoscaler's status matches:
        """
        clusterWide.health: null
        """

    Scenario: an expected field that is misspelt
      # ends here: but "clusterWide" does
      Then the autoscaler's status matches:
        """
        clusterwide: {health: {status: Healthy}}
        """

    Scenario: an expected line of the log that is misspelt
      # ends here: this nearly does: Starting main loop
      Then the autoscaler log contains "Starting main lop"

    Scenario: a part of an event's reason
      # ends here: but "TriggeredScaleUp" does
      Then there is no "ScaleUp" event

    Scenario: a ceiling that nothing has passed
      # ends here: is true at once
      Then node group "a" has at most 1 cordoned node within 10 minutes

  Rule: With an operator

    Background:
      Given a ClusterAutoscaler with:
        """
        maxNodeProvisionTime: 60m
        """

    Scenario: a misspelt namespace
      # ends here: write "openshift-machine-api/cluster-autoscaler-default"
      Then Deployment "openshift-machine-aip/cluster-autoscaler-default" does not exist

    Scenario: another namespace
      # ends here: write "openshift-machine-api/cluster-autoscaler-default"
      Then Deployment "kube-system/cluster-autoscaler-default" does not exist

    Scenario: a misspelt object of the subject
      # ends here: write "openshift-machine-api/cluster-autoscaler-default"
      Then Deployment "openshift-machine-api/cluster-autoscaler-defualt" exists

  Rule: With nothing under test

    Scenario: a taint without its prefix
      # ends here: but "example.com/slow" does
      Then node group "a" has 0 nodes with the taint "slow"

    Scenario: a misspelt annotation
      # ends here: but "example.com/rack" does
      Then node group "a" has 0 machines with the annotation "example.com/rakc"
      When the machines of "a" are patched with:
        """
        metadata: {annotations: {example.com/rack: r1}}
        """
      Then node group "a" has size 1

    Scenario: a patch that removes a misspelt label
      # ends here: the field "taem" never appears in this scenario, but "team" does
      When the nodes of "a" are patched with:
        """
        metadata: {labels: {taem: null}}
        """
      Then node group "a" has size 1

    Scenario: an object with no namespace is looked for in the wrong one
      Given this object:
        """
        {apiVersion: v1, kind: ConfigMap, metadata: {name: notes, namespace: openshift-machine-api}}
        """
      # ends here: write "openshift-machine-api/notes"
      Then ConfigMap "notes" does not exist

    Scenario: a deployment whose pods are refused
      # ends here: Deployment "web" can make no pod: .*no PriorityClass with name hihg
      Given a deployment "web" with 9 replicas requesting 3 CPU and 1Gi, and this pod spec:
        """
        priorityClassName: hihg
        """
      Then deployment "web" has 0 pending pods

    Scenario: a Job whose pods are refused
      # ends here: Job "batch" can make no pod: .*no PriorityClass with name high
      Given this object:
        """
        apiVersion: batch/v1
        kind: Job
        metadata: {name: batch}
        spec:
          template:
            spec: {restartPolicy: Never, priorityClassName: high, containers: [{name: a, image: a}]}
        """
      Then node group "a" has size 1

    Scenario: an object that is rejected for a typo
      # ends here: rejected for a misspelt field
      Then this object is rejected with "immutable":
        """
        {apiVersion: v1, kind: ConfigMap, metadata: {name: notes}, immutablee: true}
        """

    Scenario: a claim that no step has made
      Given a deployment "web" with 1 replica requesting 1 CPU and 1Gi, and this pod spec:
        """
        volumes: [{name: files, persistentVolumeClaim: {claimName: files}}]
        """
      # ends here: waits for a claim that no step has made
      Then deployment "web" has 1 running pod

    Scenario: a container that is not there
      Given a deployment "web" with 1 replica requesting 1 CPU and 1Gi
      # ends here: has no container "side"; name one of: app
      When container "side" of deployment "web" uses 1 CPU
      Then deployment "web" has 1 replica

    Scenario: there are no pods to patch
      Given a deployment "web" with 0 replicas requesting 1 CPU and 1Gi
      # ends here: deployment "web" has no pods
      When the pods of deployment "web" are patched with:
        """
        metadata: {labels: {a: b}}
        """
      Then deployment "web" has 0 replicas

    Scenario: no event for an object that never was
      # ends here: there is no Service "default/web"
      Then there is no "Anything" event for Service "web"

    Scenario: replicas of what has none
      # ends here: there is no Node "control-plane" with `spec.replicas`
      Then Node "control-plane" has 0 replicas

    Scenario: more pods than are left
      Given a deployment "web" with 1 replica requesting 1 CPU and 1Gi
      And 1 pod of deployment "web" becomes unready
      # ends here: has 0 pods that no step has picked
      And 1 pod of deployment "web" becomes unready
      Then Node "control-plane" exists
