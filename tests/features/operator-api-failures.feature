Feature: The API server misbehaves towards the operator

  Scenario Outline: The operator carries on
    Given the operator is running
    And <mishap>
    When a ClusterAutoscaler with:
      """
      maxNodeProvisionTime: 1h
      """
    Then the autoscaler has the argument "--max-node-provision-time=1h"
    And at least 1 call of the operator has been disrupted

    Examples:
      | mishap                                                           |
      | the operator is killed after its next write                      |
      | the API server loses its reply to the next write of the operator |
      | the API server refuses the next 2 writes of the operator         |
      | the API server is away from the operator for 30 seconds          |
