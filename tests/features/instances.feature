Feature: Instances follow AWS's rules

  Background:
    Given AWS auto scaling groups:
      | name | size | min | max |
      | a    | 1    | 1   | 3   |

  Scenario: A launch hook that runs out abandons the instance, and AWS tries another
    Given a launch hook on "a" that abandons after 5 minutes
    When the bounds of "a" are changed to 2 and 3
    Then node group "a" has 1 ready node for the next 5 minutes
    And node group "a" has 1 instance in state Terminating within 1 minute
    And node group "a" has 1 instance in state Pending:Wait
    When the lifecycle actions of "a" are completed
    Then node group "a" has 2 ready nodes within 1 minute
    And no machine of "a" has been deleted

  Scenario: A lower size ends an instance, which can be held on its way out
    Given instances of "a" are held in state Terminating
    And a deployment "web" with 1 replica requesting 3 CPU and 1Gi
    When the bounds of "a" are changed to 0 and 0
    Then node group "a" has 1 instance in state Terminating for the next 30 minutes
    And 1 machine of "a" has been deleted
    When instances of "a" are no longer held in state Terminating
    Then node group "a" has 0 ready nodes within 1 second

  Scenario: A vanished instance can leave its node, and is replaced when there is capacity
    Given AWS has no capacity for "a"
    When an instance of "a" vanishes, leaving its node behind
    Then Node "ip-10-0-0-1.ec2.internal" matches:
      """
      status: {conditions: [{type: Ready, status: Unknown}]}
      """
    And node group "a" has 0 instances in state Pending for the next 10 minutes
    When AWS has enough capacity for "a" again
    Then node group "a" has 1 ready node within 2 minutes

  Scenario: The built-in autoscaler pauses ever longer while it is throttled
    Given the autoscaler is running
    When AWS throttles every DescribeAutoScalingGroups call
    And 10 minutes pass
    Then AWS has refused at most 16 DescribeAutoScalingGroups calls
    And the autoscaler log contains "Pausing DescribeAutoScalingGroups for 1m0s"

  Scenario: It still scales under a rate limit
    Given AWS throttles DescribeAutoScalingGroups calls above 2 a minute
    And the autoscaler is running
    And AWS has refused at least 1 DescribeAutoScalingGroups call
    When a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
    Then deployment "web" has 2 running pods

  Scenario: It takes architecture and GPUs from the catalogue, and names a type that is not there
    Given AWS auto scaling groups:
      | name    | size | min | max | instance type | gpu | tags                               |
      | arm     | 0    | 0   | 1   | m7g.xlarge    |     | k8s.io/cluster-autoscaler/enabled= |
      | gpu     | 0    | 0   | 1   | g5.xlarge     | 1   | k8s.io/cluster-autoscaler/enabled= |
      | unknown | 0    | 0   | 1   | m0.huge       |     | k8s.io/cluster-autoscaler/enabled= |
    And the autoscaler is running
    When a deployment "arm" with 1 replica requesting 1 CPU and 1Gi, and this pod spec:
      """
      nodeSelector: {kubernetes.io/arch: arm64}
      """
    And a deployment "gpu" with 1 replica requesting 1 CPU and 1Gi, and this pod spec:
      """
      containers: [{name: app, resources: {limits: {nvidia.com/gpu: 1}}}]
      """
    Then deployment "arm" has 1 running pod in node group "arm"
    And deployment "gpu" has 1 running pod in node group "gpu"
    And the autoscaler log contains "unknown cannot grow from zero: its instance type m0.huge is unknown"
    And AWS has received 1 DescribeInstanceTypes call

  Scenario: It opens a node again whose instance it cannot terminate
    Given the bounds of "a" are changed to 0 and 3
    And AWS fails every TerminateInstanceInAutoScalingGroup call with AccessDenied
    When the autoscaler is running with:
      | scale-down-unneeded-time | 1m |
    Then AWS has refused 1 TerminateInstanceInAutoScalingGroup call for "a"
    And node group "a" has 0 cordoned nodes for the next 2 minutes
    And node group "a" has 0 nodes with the taint "ToBeDeletedByClusterAutoscaler"

  Scenario: A group below its minimum grows towards it, in a zone of any name
    Given AWS auto scaling groups:
      | name | size | min | max | zone   |
      | b    | 0    | 2   | 3   | zone-b |
    And the autoscaler is running
    When a deployment "web" with 1 replica requesting 1 CPU and 1Gi, and this pod spec:
      """
      nodeSelector: {topology.kubernetes.io/zone: zone-b}
      """
    Then deployment "web" has 1 running pod in node group "b"

  Scenario: An instance that never launches stays Pending
    Given new nodes of "a" never launch
    When the bounds of "a" are changed to 2 and 3
    Then node group "a" has 1 instance in state Pending for the next 30 minutes

  Scenario: A failure of one group's calls spares the others, and ends with that of all
    Given AWS auto scaling groups:
      | name | size | min | max | cpu |
      | b    | 0    | 0   | 1   | 8   |
    And AWS fails every SetDesiredCapacity call for "a" with AccessDenied
    And the autoscaler is running
    When a deployment "web" with 4 replicas requesting 3 CPU and 1Gi
    Then node group "b" has size 1 within 10 minutes
    And AWS has refused at least 1 SetDesiredCapacity call for "a"
    And AWS has refused no SetDesiredCapacity call for "b"
    When AWS answers SetDesiredCapacity calls again
    Then deployment "web" has 4 running pods within 20 minutes

  Scenario Outline: Under the policy <policy>, instance <gone> goes of those launched together
    Given AWS auto scaling groups:
      | name | size | min | max | termination policies |
      | b    | 5    | 0   | 5   | <policy>             |
    When the bounds of "b" are changed to 0 and 4
    Then Node "ip-10-0-0-<gone>.ec2.internal" does not exist
    And node group "b" has 4 ready nodes

    Examples:
      | policy         | gone |
      | Default        | 5    |
      | OldestInstance | 2    |
      | NewestInstance | 6    |

  Scenario: An outdated instance goes before one that is nearer to its billing hour
    Given 30 minutes pass
    And the launch template of "a" is updated
    And the bounds of "a" are changed to 2 and 2
    And 40 minutes pass
    When the bounds of "a" are changed to 1 and 1
    Then Node "ip-10-0-0-1.ec2.internal" does not exist

  Scenario: The instance that is nearest to its billing hour goes, though it is newer
    Given 30 minutes pass
    And the bounds of "a" are changed to 2 and 2
    And 40 minutes pass
    When the bounds of "a" are changed to 1 and 1
    Then Node "ip-10-0-0-2.ec2.internal" does not exist

  Scenario: A protected instance outlasts a lower size
    Given instances of "a" are protected from scale-in
    When the bounds of "a" are changed to 0 and 0
    Then node group "a" has 1 instance in state InService for the next 10 minutes
    When 1 instance of "a" is no longer protected from scale-in
    Then node group "a" has 0 ready nodes within 1 minute

  Scenario: A failed instance is noticed after a minute, and replaced though it is protected
    Given instances of "a" are protected from scale-in
    And a deployment "web" with 1 replica requesting 3 CPU and 1Gi
    When 1 machine of "a" fails
    Then node group "a" has 1 instance in state Terminating within 2 minutes, but not before 55 seconds
    And Node "ip-10-0-0-1.ec2.internal" does not exist
    And deployment "web" has 1 running pod
    And no machine of "a" has been deleted

  Scenario Outline: A termination hook holds an instance when <event>
    Given AWS auto scaling groups:
      | name | size | min | max | spot |
      | b    | 1    | 1   | 1   | 100% |
    And a termination hook on "b" that continues after 10 minutes
    When <event>
    Then node group "b" has 1 instance in state Terminating:Wait
    And node group "b" has 0 instances in state Terminating:Wait within 11 minutes, but not before 9 minutes
    And node group "b" has 1 ready node

    Examples:
      | event                                 |
      | 1 machine of "b" fails                |
      | an instance of "b" vanishes           |
      | 1 spot instance of "b" is interrupted |

  Scenario: A busy spot instance goes two minutes after its notice, and is replaced when it can be
    Given AWS auto scaling groups:
      | name | size | min | max | spot | cpu |
      | b    | 1    | 1   | 1   | 100% | 8   |
    And a deployment "web" with 1 replica requesting 6 CPU and 1Gi
    And AWS has no capacity for "b"
    When 1 spot instance of "b" is interrupted
    Then Node "ip-10-0-0-2.ec2.internal" does not exist within 121 seconds, but not before 119 seconds
    And node group "b" has 0 ready nodes for the next 10 minutes
    When AWS has enough capacity for "b" again
    Then deployment "web" has 1 running pod
    And no machine of "b" has been deleted

  Scenario: Each node of a mixed group has its own type's size and labels, and its own zone
    Given AWS auto scaling groups:
      | name | size | min | max | instance types       | zones                  |
      | b    | 2    | 0   | 2   | c5.large, r5.2xlarge | us-east-1a, us-east-1b |
    Then Node "ip-10-0-0-2.ec2.internal" matches:
      """
      metadata: {labels: {node.kubernetes.io/instance-type: c5.large}}
      status: {capacity: {cpu: "2", memory: 4Gi}}
      """
    And Node "ip-10-0-0-3.ec2.internal" matches:
      """
      metadata:
        labels: {node.kubernetes.io/instance-type: r5.2xlarge, topology.kubernetes.io/zone: us-east-1b}
      spec: {providerID: "aws:///us-east-1b/i-00000000000000003"}
      status: {capacity: {cpu: "8", memory: 64Gi}}
      """

  Scenario: The autoscaler grows a mixed group from zero by its first type
    Given AWS auto scaling groups:
      | name | size | min | max | instance types         | tags                               |
      | b    | 0    | 0   | 3   | m5.2xlarge, r5.2xlarge | k8s.io/cluster-autoscaler/enabled= |
    And the autoscaler is running
    When a deployment "web" with 2 replicas requesting 6 CPU and 1Gi
    Then deployment "web" has 2 running pods in node group "b"

  Scenario: Enough capacity also ends a shortage that has yet to begin
    Given AWS has no capacity for "a" after its next DescribeAutoScalingGroups call
    And AWS has enough capacity for "a" again
    And the autoscaler is running
    When a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
    Then node group "a" has 2 ready nodes
