@bug:1633944 @founding
Feature: The log tells the truth about a balanced scale-up

  Three similar groups rightly grew by one node each, but the log first said
  that one group was the best option and needed three nodes. Whoever read it
  concluded that balancing was broken. Upstream still logs it that way.

  Rule: Three like groups

    Background:
      Given AWS auto scaling groups:
        | name     | size | min | max |
        | 186-ASG1 | 0    | 0   | 3   |
        | 186-ASG  | 0    | 0   | 2   |
        | 186-ASG2 | 0    | 0   | 5   |
      And the autoscaler is running with:
        | balance-similar-node-groups | true |

    Scenario: Each group gets one of three nodes
      When a deployment "web" with 3 replicas requesting 3 CPU and 1Gi
      Then the node groups have sizes:
        | name     | size |
        | 186-ASG1 | 1    |
        | 186-ASG  | 1    |
        | 186-ASG2 | 1    |
      And deployment "web" has 3 running pods
      And AWS has received 3 SetDesiredCapacity calls
      And there is a "ScaledUpGroup" event containing "group 186-ASG1 size set to 1"
      And there is a "ScaledUpGroup" event containing "group 186-ASG size set to 1"
      And there is a "ScaledUpGroup" event containing "group 186-ASG2 size set to 1"

    @requires:upstream-logs
    Scenario: The logged plan is what AWS was told
      When a deployment "web" with 3 replicas requesting 3 CPU and 1Gi
      Then AWS has received 1 SetDesiredCapacity call for "186-ASG1"
      And AWS has received 1 SetDesiredCapacity call for "186-ASG"
      And AWS has received 1 SetDesiredCapacity call for "186-ASG2"
      And the node groups have a total size of 3
      And the autoscaler log contains "Splitting scale-up between 3 similar node groups"
      And the autoscaler log matches "^Final scale-up plan: .*\{186-ASG1 0->1 \(max: 3\)\}"
      And the autoscaler log matches "^Final scale-up plan: .*\{186-ASG 0->1 \(max: 2\)\}"
      And the autoscaler log matches "^Final scale-up plan: .*\{186-ASG2 0->1 \(max: 5\)\}"

    @catches:estimate-names-one-group @requires:upstream-logs
    Scenario: No single group is credited with the whole estimate
      # symptom: Estimated 3 nodes needed in 186-ASG\d?$
      When a deployment "web" with 3 replicas requesting 3 CPU and 1Gi
      Then the autoscaler log contains "Splitting scale-up between 3 similar node groups"
      And the autoscaler log does not match "^Estimated \d+ nodes needed in 186-ASG\d?$"
      And the autoscaler log does not match "^Best option to resize: 186-ASG\d?$"
      And deployment "web" has 3 running pods

  Rule: Groups that are nearly alike

    Instances of one type report memory that differs by a few KiB. An
    autoscaler that wants an exact match never finds two groups alike.

    @bug:1731011 @bug:1733235
    Scenario: A few KiB of memory do not prevent a split
      Given AWS auto scaling groups:
        | name | size | min | max | memory     |
        | a    | 1    | 1   | 5   | 16116152Ki |
        | b    | 1    | 1   | 5   | 16116136Ki |
      And a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
      And the autoscaler is running with:
        | balance-similar-node-groups | true |
      When deployment "web" is scaled to 4
      Then the node groups have sizes:
        | name | size |
        | a    | 2    |
        | b    | 2    |
