@profile:node-scaling @requires:api-failures
Feature: The API server misbehaves

  A real API server refuses calls, loses replies and falls behind, and a process can die between
  any two writes. An autoscaler must carry on afterwards, buy no node twice, and leave no node
  marked for a removal that it has forgotten.

  Background:
    Given node groups:
      | name | size | min | max |
      | a    | 1    | 1   | 4   |
    And a deployment "web" with 1 replica requesting 3 CPU and 1Gi
    And the autoscaler is running with:
      | scale-down-unneeded-time | 2m |

  @requires:group-api-failures @id:api-growth-<id>
  Scenario Outline: A pod gets just one node though the API server <misbehaves> the request for it
    Given the API server <misbehaves> the next write of the autoscaler to custom resources
    When deployment "web" is scaled to 2
    Then deployment "web" has 2 running pods within 15 minutes
    And 1 call of the autoscaler has been disrupted
    And 1 machine of "a" has been launched

    Examples:
      | id        | misbehaves            |
      | refused   | refuses               |
      | throttled | throttles             |
      | conflict  | reports a conflict on |
      | unheard   | loses its reply to    |

  @requires:group-api-failures @id:api-growth-unheard-other-group
  Scenario: A request whose reply was lost is not made again of another group
    Given node groups:
      | name | size | min | max |
      | b    | 1    | 1   | 4   |
    And the API server loses its reply to the next write of the autoscaler to custom resources
    When deployment "web" is scaled to 3
    Then deployment "web" has 3 running pods
    And 1 call of the autoscaler has been disrupted
    And the node groups have a total size of 3

  @requires:group-api-failures @id:api-growth-killed
  Scenario: A process that dies right after its request does not make it again
    Given the autoscaler is killed after its next write to custom resources
    When deployment "web" is scaled to 2
    Then deployment "web" has 2 running pods
    And 1 call of the autoscaler has been disrupted
    And 1 machine of "a" has been launched

  @id:api-outage
  Scenario: A pod that came during an outage gets its node afterwards
    Given the API server is away from the autoscaler for 2 minutes
    When deployment "web" is scaled to 2
    Then node group "a" has size 2 within 10 minutes, but not before 2 minutes
    And deployment "web" has 2 running pods

  @id:api-watch-late
  Scenario: A pod that a late watch hides gets its node when the watch catches up
    Given the watches of the autoscaler are delayed for 2 minutes
    When deployment "web" is scaled to 2
    Then node group "a" has size 2 within 4 minutes, but not before 2 minutes
    And deployment "web" has 2 running pods

  @requires:group-api-failures @id:api-watch-late-groups
  Scenario: A late view of its own request does not make it ask again
    Given the watches of the autoscaler on custom resources are delayed for 2 minutes
    When deployment "web" is scaled to 2
    Then deployment "web" has 2 running pods within 15 minutes
    And at least 1 call of the autoscaler has been disrupted
    And 1 machine of "a" has been launched

  @id:api-watch-expired
  Scenario: It lists again when its watches expire
    Given the watches of the autoscaler expire
    When deployment "web" is scaled to 2
    Then deployment "web" has 2 running pods
    And at least 1 call of the autoscaler has been disrupted

  @requires:consolidation @id:api-removal-<id>
  Scenario Outline: Just one node goes despite a mishap on the way
    Given deployment "web" is scaled to 2
    And deployment "web" has 2 running pods
    When <mishap>
    And deployment "web" is scaled to 1
    Then node group "a" has 1 ready node within 30 minutes
    And at least 1 call of the autoscaler has been disrupted
    And 1 machine of "a" has been deleted
    And deployment "web" has 1 running pod
    And no node is left tainted

    Examples:
      | id     | mishap                                                                         |
      | taint  | the API server loses its reply to the next 2 writes of the autoscaler to nodes |
      | killed | the autoscaler is killed after its next 2 writes                               |

    @requires:group-api-failures
    Examples:
      | id      | mishap                                                                                    |
      | refused | the API server refuses the next 2 writes of the autoscaler to custom resources            |
      | unheard | the API server loses its reply to the next 2 writes of the autoscaler to custom resources |
