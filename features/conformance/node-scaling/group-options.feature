@profile:node-scaling @requires:group-options
Feature: A group's annotations speak for that group alone

  @requires:consolidation @id:group-threshold
  Scenario: A group has a threshold of its own
    Given node groups made of Machines:
      | name  | size | min | max |
      | eager | 1    | 0   | 1   |
      | usual | 1    | 0   | 1   |
    And a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
    And node groups made of Machines:
      | name | size | min | max | cpu |
      | new  | 1    | 1   | 1   | 8   |
    And node group "eager" is annotated with "autoscaling-options-scaledownutilizationthreshold=0.8"
    And the autoscaler is running with:
      | scale-down-unneeded-time | 3m |
    Then node group "eager" has size 0 within 10 minutes
    And node group "usual" has size 1 for the next 10 minutes

  @id:group-malformed-option
  Scenario: A malformed option stops no group
    Given node groups made of Machines:
      | name | size | min | max |
      | a    | 1    | 1   | 2   |
      | b    | 1    | 1   | 2   |
    And node group "a" is annotated with "autoscaling-options-maxnodeprovisiontime=soon"
    And the autoscaler is running
    When a deployment "web" with 4 replicas requesting 3 CPU and 1Gi
    Then deployment "web" has 4 running pods

  @id:group-<option>
  Scenario Outline: A group has a time of its own
    Given node groups made of Machines:
      | name  | size | min | max |
      | quick | 1    | 0   | 1   |
      | usual | 1    | 0   | 1   |
    And node group "quick" is annotated with "autoscaling-options-<key>=1m"
    And the nodes of "quick" become <state>
    And the nodes of "usual" become <state>
    And 16 minutes pass
    When the autoscaler is running
    Then node group "quick" has size 0
    And node group "usual" has size 1

    Examples:
      | option        | key                   | state |
      | unneeded-time | scaledownunneededtime | ready |

    @requires:unready-nodes
    Examples:
      | option       | key                  | state   |
      | unready-time | scaledownunreadytime | unready |

  @id:group-provision-time
  Scenario: A group waits for its nodes as long as it says
    Given node groups made of Machines:
      | name | size | min | max |
      | a    | 1    | 1   | 3   |
    And node group "a" is annotated with "autoscaling-options-maxnodeprovisiontime=40m"
    And new nodes of "a" take 25 minutes to join
    And the autoscaler is running
    When a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
    Then deployment "web" has 2 running pods within 27 minutes
    And no machine of "a" has been deleted

  @id:group-bounds-<case>
  Scenario Outline: A group whose bounds cannot be used stops no other
    Given node groups made of Machines:
      | name | size | min | max |
      | odd  | 1    | 1   | 1   |
      | a    | 1    | 1   | 3   |
    And the autoscaler is running
    And node group "odd" is annotated with "cluster-api-autoscaler-node-group-max-size<maximum>"
    When a deployment "web" with 3 replicas requesting 3 CPU and 1Gi
    Then deployment "web" has 3 running pods
    And node group "odd" has size 1

    Examples:
      | case      | maximum |
      | missing   | -       |
      | malformed | =many   |

  @requires:scale-from-zero @id:group-advertises-<case>
  Scenario Outline: An empty group grows by what its annotations say
    Given node groups made of Machines:
      | name | size | min | max | labels   | taints   |
      | a    | 0    | 0   | 5   | <labels> | <taints> |
    And node group "a" is annotated with "capacity.cluster-autoscaler.kubernetes.io/<annotation>"
    And new nodes of "a" take 10 minutes to join
    And the autoscaler is running
    When a deployment "web" with 3 replicas requesting 1 CPU and 6Gi, and this pod spec:
      """
      <spec>
      """
    Then node group "a" has size <nodes> within 2 minutes
    And deployment "web" has 3 running pods within 11 minutes

    Examples:
      | case           | annotation                                 | labels                    | taints                            | nodes | spec                                                                |
      | decimal-memory | memory=17179M                              |                           |                                   | 2     | enableServiceLinks: false                                           |
      | milli-cpu      | cpu=1500m                                  |                           |                                   | 3     | enableServiceLinks: false                                           |
      | labels         | labels=team=,example.com/tier=a            | team=, example.com/tier=a |                                   | 2     | nodeSelector: {team: "", example.com/tier: a}                       |
      | taints         | taints=team=a:NoSchedule,spot:NoExecute    |                           | team=a:NoSchedule, spot:NoExecute | 2     | tolerations: [{key: team, value: a}, {key: spot, operator: Exists}] |
