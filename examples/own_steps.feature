Feature: Steps of our own

  Scenario: A second zone is used when the first is full
    Given our usual cluster, with up to 2 nodes in each zone
    Then the number of zones is 1 for the next 1 minute
    When a deployment "web" with 3 replicas requesting 3 CPU and 1Gi
    Then the number of zones is 2 within 5 minutes
