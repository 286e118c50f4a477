@profile:node-scaling
Feature: Delays are kept, and no longer than they are

  Rule: Before growth

    Background:
      Given node groups:
        | name | size | min | max |
        | a    | 1    | 1   | 3   |

    @requires:scale-up-delays @id:delay-new-pod
    Scenario: A new pod waits out its delay
      Given the autoscaler is running with:
        | new-pod-scale-up-delay | 12m |
      When a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
      Then node group "a" has size 2 within 13 minutes, but not before 11m30s

    @requires:scale-up-delays @id:delay-scan-interval
    Scenario: Nothing happens between two scans
      Given the autoscaler is running with:
        | scan-interval | 5m |
      When a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
      Then node group "a" has size 2 within 11 minutes, but not before 4m30s

  Rule: Before a removal

    Background:
      Given node groups:
        | name | size | min | max |
        | a    | 3    | 1   | 4   |

    @requires:scale-down-delays @id:delay-disabled
    Scenario: With scale-down off, no node goes
      Given the autoscaler is running with:
        | scale-down-enabled       | false |
        | scale-down-unneeded-time | 1m    |
      Then node group "a" has size 3 for the next 10 minutes
      When the autoscaler is running with:
        | scale-down-enabled       | true |
        | scale-down-unneeded-time | 1m   |
      Then node group "a" has size 1 within 15 minutes

    @requires:scale-down-delays @timer:aws-refresh @id:delay-after-add
    Scenario: After a scale-up
      Given a deployment "web" with 4 replicas requesting 3 CPU and 1Gi
      And the autoscaler is running with:
        | scale-down-delay-after-add | 20m |
        | scale-down-unneeded-time   | 1m  |
      And deployment "web" has 4 running pods
      When deployment "web" is scaled to 0
      Then at least 1 machine of "a" has been deleted within 20 minutes, but not before 17 minutes
      And node group "a" has size 1 within 1 minute

    @requires:scale-down-delays @id:delay-after-delete
    Scenario: After a removal
      Given a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
      And the autoscaler is running with:
        | scale-down-delay-after-delete | 15m |
        | scale-down-unneeded-time      | 1m  |
      And node group "a" has size 2
      When deployment "web" is scaled to 0
      Then node group "a" has size 1 within 16 minutes, but not before 13 minutes

    @requires:scale-down-delays @requires:deletion-taints @requires:upstream-events
    @id:delay-after-failure
    Scenario: After a removal that failed
      Given the nodes of "a" cannot be tainted
      And the autoscaler is running with:
        | scale-down-delay-after-failure | 15m |
        | scale-down-unneeded-time       | 1m  |
      And there is a "ScaleDownFailed" event
      When the nodes of "a" can be tainted again
      Then at least 1 machine of "a" has been deleted within 17 minutes, but not before 14 minutes
      And node group "a" has size 1 within 1 minute
