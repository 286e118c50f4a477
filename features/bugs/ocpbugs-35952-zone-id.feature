@bug:OCPBUGS-35952 @founding
Feature: Similar node groups are balanced across AWS zones

  All new nodes went into one AWS zone, though balancing was on. AWS gives every
  node a zone-id label, and an autoscaler that compares it finds no two zones
  alike. The operator must tell it to ignore that label.

  Rule: On AWS

    Background:
      Given machine sets on AWS:
        | name     | size | min | max | zone       |
        | worker-b | 1    | 1   | 8   | us-east-2b |
        | worker-c | 1    | 1   | 8   | us-east-2c |
      And a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
      And a ClusterAutoscaler with:
        """
        balanceSimilarNodeGroups: true
        """

    @catches:zone-id-not-ignored
    Scenario: A scale-up is split between two zones
      # symptom: worker-b 5, worker-c 1|worker-b 1, worker-c 5
      When deployment "web" is scaled to 6
      Then the node groups have sizes:
        | name     | size |
        | worker-b | 3    |
        | worker-c | 3    |
      And deployment "web" has 6 running pods

    @catches:zone-id-not-ignored @requires:upstream-logs
    Scenario: The log announces the split
      # symptom: No similar node groups found
      When deployment "web" is scaled to 6
      Then the autoscaler log does not contain "No similar node groups found"
      And the autoscaler log contains "Splitting scale-up between 2 similar node groups"
      And deployment "web" has 6 running pods

    @catches:zone-id-not-ignored
    Scenario: The autoscaler is told to ignore the zone id
      # symptom: its arguments are
      Then the autoscaler has the argument "--balancing-ignore-label=topology.k8s.aws/zone-id"

  Rule: On other platforms

    Scenario: The zone id is not ignored
      Given machine sets on bare metal:
        | name   | size | min | max |
        | worker | 1    | 1   | 2   |
      When a ClusterAutoscaler with:
        """
        balanceSimilarNodeGroups: true
        """
      Then the autoscaler has the argument "--balance-similar-node-groups"
      And the autoscaler does not have the argument "--balancing-ignore-label=topology.k8s.aws/zone-id"

  Rule: With a label that really differs

    Background:
      Given machine sets on AWS:
        | name | size | min | max | labels    |
        | red  | 1    | 1   | 8   | team=red  |
        | blue | 1    | 1   | 8   | team=blue |
      And a deployment "web" with 2 replicas requesting 3 CPU and 1Gi

    Scenario: One group takes all the new nodes
      Given a ClusterAutoscaler with:
        """
        balanceSimilarNodeGroups: true
        """
      When deployment "web" is scaled to 6
      Then the node groups have a total size of 6
      And there is a "ScaledUpGroup" event containing "size set to 5"

    Scenario: Listing it in balancingIgnoredLabels brings the split back
      Given a ClusterAutoscaler with:
        """
        balanceSimilarNodeGroups: true
        balancingIgnoredLabels: [team]
        """
      When deployment "web" is scaled to 6
      Then the node groups have sizes:
        | name | size |
        | red  | 3    |
        | blue | 3    |
