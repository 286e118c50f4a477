@profile:node-scaling @requires:pod-priority
Feature: Pods below the priority cut-off are expendable

  They cause no growth and keep no node. The cut-off here is -10: the class
  "least" is at it, and "expendable" is just below.

  Background:
    Given the objects in "objects/priorities.yaml"

  Rule: Growth

    Background:
      Given node groups:
        | name | size | min | max |
        | a    | 1    | 1   | 4   |
      And the autoscaler is running with:
        | expendable-pods-priority-cutoff | -10 |

    @id:priority-expendable-no-growth
    Scenario: An expendable pod gets no node
      When a deployment "batch" with 2 replicas requesting 3 CPU and 1Gi, and this pod spec:
        """
        priorityClassName: expendable
        """
      Then node group "a" has size 1 for the next 5 minutes
      And deployment "batch" has 1 pending pod
      When deployment "batch" is scaled to 0
      And a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
      Then node group "a" has size 2

    @id:priority-cutoff-growth
    Scenario: A pod at the cut-off gets one
      When a deployment "batch" with 2 replicas requesting 3 CPU and 1Gi, and this pod spec:
        """
        priorityClassName: least
        """
      Then node group "a" has size 2
      And deployment "batch" has 2 running pods

    @id:priority-preemption-no-growth
    Scenario: An important pod preempts an expendable one, and no node is added
      Given a deployment "batch" with 1 replica requesting 3 CPU and 1Gi, and this pod spec:
        """
        priorityClassName: expendable
        """
      When a deployment "web" with 1 replica requesting 3 CPU and 1Gi, and this pod spec:
        """
        priorityClassName: important
        """
      Then node group "a" has size 1 for the next 5 minutes
      And deployment "web" has 1 running pod
      When deployment "web" is scaled to 2
      Then node group "a" has size 2

    @id:priority-preempted-growth
    Scenario: A preempted pod that is not expendable gets a node
      Given a deployment "batch" with 1 replica requesting 3 CPU and 1Gi
      When a deployment "web" with 1 replica requesting 3 CPU and 1Gi, and this pod spec:
        """
        priorityClassName: important
        """
      Then node group "a" has size 2
      And deployment "batch" has 1 running pod

  Rule: Shrinking

    Background:
      Given node groups:
        | name | size | min | max |
        | a    | 2    | 1   | 2   |

    @id:priority-expendable-removal
    Scenario: Expendable pods let a full node go
      Given a deployment "batch" with 2 replicas requesting 3 CPU and 1Gi, and this pod spec:
        """
        priorityClassName: expendable
        """
      And the autoscaler is running with:
        | expendable-pods-priority-cutoff | -10 |
        | scale-down-unneeded-time        | 3m  |
      Then node group "a" has size 1 within 10 minutes

    @id:priority-cutoff-no-removal
    Scenario: Pods at the cut-off keep it
      Given a deployment "batch" with 2 replicas requesting 3 CPU and 1Gi, and this pod spec:
        """
        priorityClassName: least
        """
      And the autoscaler is running with:
        | expendable-pods-priority-cutoff | -10 |
        | scale-down-unneeded-time        | 3m  |
      Then node group "a" has size 2 for the next 10 minutes
      When deployment "batch" is scaled to 1
      Then node group "a" has size 1 within 15 minutes
