@profile:node-scaling
Feature: A node that does not come is given up

  Pods must not wait for it for ever, and a group that keeps failing must not
  be asked again at once.

  Rule: The provision time

    Background:
      Given node groups:
        | name | size | min | max |
        | a    | 1    | 1   | 3   |
      And the autoscaler is running with:
        | max-node-provision-time | 15m |

    @core @timer:aws-refresh @id:provision-in-time
    Scenario: A slow node is kept
      Given new nodes of "a" take 13 minutes to join
      When a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
      Then deployment "web" has 2 running pods within 15 minutes
      And node group "a" has size 2 for the next 3 minutes
      And no machine of "a" has been deleted

    @core @timer:aws-refresh @id:provision-timeout
    Scenario: A machine that never joins is deleted, and a later one serves the pod
      Given new nodes of "a" never join
      When a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
      And 11 minutes pass
      And new nodes of "a" take 1 minute to join
      Then 1 machine of "a" has been deleted within 7 minutes, but not before 3m30s
      And deployment "web" has 2 running pods within 15 minutes

    @core @timer:aws-refresh @id:provision-timeout-restart
    Scenario: A restart does not make such a machine immortal
      Given new nodes of "a" never join
      And a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
      And node group "a" has size 2
      When the autoscaler restarts
      Then at least 1 machine of "a" has been deleted within 18 minutes

  @requires:provision-time @timer:aws-refresh
  Rule: Another provision time

    Background:
      Given node groups:
        | name | size | min | max |
        | a    | 1    | 1   | 3   |

    @id:provision-shorter
    Scenario: A short one gives a machine up sooner
      Given new nodes of "a" never join
      And the autoscaler is running with:
        | max-node-provision-time | 7m |
      When a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
      Then 1 machine of "a" has been deleted within 9 minutes, but not before 6m30s

    @id:provision-longer
    Scenario: A long one keeps a very slow node
      Given new nodes of "a" take 24 minutes to join
      And the autoscaler is running with:
        | max-node-provision-time | 30m |
      When a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
      Then deployment "web" has 2 running pods within 26 minutes
      And no machine of "a" has been deleted

  Rule: Another group steps in

    Background:
      Given node groups:
        | name  | size | min | max | cpu |
        | small | 1    | 1   | 3   | 4   |
        | large | 1    | 1   | 3   | 5   |

    @requires:backoff @id:fallback-failed-launch
    Scenario: When a launch fails, without waiting out the provision time
      Given new nodes of "small" fail to launch
      And the autoscaler is running with:
        | expander                | least-waste |
        | max-node-provision-time | 30m         |
      When a deployment "web" with 3 replicas requesting 3 CPU and 1Gi
      Then deployment "web" has 2 running pods in node group "large" within 10 minutes

    @requires:backoff @timer:aws-refresh @id:fallback-timeout
    Scenario: After the provision time, when a node never joins
      Given new nodes of "small" never join
      And the autoscaler is running with:
        | expander                | least-waste |
        | max-node-provision-time | 10m         |
      When a deployment "web" with 3 replicas requesting 3 CPU and 1Gi
      Then node group "large" has size at least 2 within 12 minutes, but not before 9m30s
      And deployment "web" has 2 running pods in node group "large" within 2 minutes

    @requires:backoff @id:fallback-staggered
    Scenario: When the nodes that never join were asked for at different times
      Given new nodes of "small" never join
      And the autoscaler is running with:
        | expander | least-waste |
      When a deployment "web" with 3 replicas requesting 3 CPU and 1Gi
      And 5 minutes pass
      And deployment "web" is scaled to 4
      Then deployment "web" has 4 running pods within 45 minutes

    @requires:backoff @requires:scale-from-zero @id:fallback-beside-tied-pod
    Scenario: When a pod that can go nowhere else keeps the broken group growing
      Given node groups:
        | name   | size | min | max | labels    |
        | broken | 0    | 0   | 4   | pool=tied |
      And new nodes of "broken" never join
      And a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
      And a deployment "tied" with 1 replica requesting 2 CPU and 1Gi, and this pod spec:
        """
        nodeSelector: {pool: tied}
        """
      And the autoscaler is running
      When 5 minutes pass
      And deployment "web" is scaled to 3
      Then deployment "web" has 3 running pods within 45 minutes

  @requires:backoff @requires:status-configmap
  Rule: The pause after a failed launch

    Scenario Outline: It begins at 20 minutes, and doubles up to its maximum
      Given node groups:
        | name | size | min | max |
        | a    | 1    | 1   | 3   |
      And new nodes of "a" fail to launch
      And the autoscaler is running with:
        | initial-node-group-backoff-duration | 20m       |
        | max-node-group-backoff-duration     | <maximum> |
      And a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
      And the autoscaler's status matches:
        """
        nodeGroups: [{scaleUp: {status: Backoff}}]
        """
      When <failing> pass
      And new nodes of "a" take 1 minute to join
      Then node group "a" has 2 ready nodes within <latest>, but not before <earliest>

      @id:backoff-initial
      Examples: After one failure
        | maximum | failing    | earliest   | latest     |
        | 1h      | 10 seconds | 18 minutes | 22 minutes |

      @id:backoff-doubles
      Examples: After two
        | maximum | failing    | earliest   | latest     |
        | 1h      | 23 minutes | 36 minutes | 40 minutes |

      @id:backoff-maximum
      Examples: After two, with a low maximum
        | maximum | failing    | earliest   | latest     |
        | 22m     | 23 minutes | 18 minutes | 22 minutes |

    Scenario Outline: An old failure is forgotten, and a recent one is not
      Given node groups:
        | name | size | min | max |
        | a    | 1    | 1   | 3   |
      And new nodes of "a" fail to launch
      And the autoscaler is running with:
        | initial-node-group-backoff-duration | 20m      |
        | max-node-group-backoff-duration     | 1h       |
        | node-group-backoff-reset-timeout    | <memory> |
      And a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
      And the autoscaler's status matches:
        """
        nodeGroups: [{scaleUp: {status: Backoff}}]
        """
      And deployment "web" is scaled to 1
      And 23 minutes pass
      When deployment "web" is scaled to 2
      And the autoscaler's status matches:
        """
        nodeGroups: [{scaleUp: {status: Backoff}}]
        """
      And new nodes of "a" take 1 minute to join
      Then node group "a" has 2 ready nodes within <latest>, but not before <earliest>

      @id:backoff-reset
      Examples: Forgotten
        | memory | earliest   | latest     |
        | 22m    | 18 minutes | 22 minutes |

      @id:backoff-remembered
      Examples: Remembered
        | memory | earliest   | latest     |
        | 1h     | 38 minutes | 42 minutes |
