@profile:resource-metrics @core
Feature: An HPA measures whole pods, or one container

  Each pod has a second container, which asks for as much as the first. An
  idle one halves the utilisation of the pod, and not that of the container.

  Background:
    Given node groups:
      | name | size | min | max | cpu |
      | a    | 1    | 1   | 1   | 64  |

  Rule: The second container is an ordinary one

    Background:
      Given a deployment "web" with 1 replica requesting 1 CPU and 100Mi, and this pod spec:
        """
        containers:
          - {name: proxy, image: proxy, resources: {requests: {cpu: 1, memory: 100Mi}}}
        """

    @id:hpa-pod-<id>
    Scenario Outline: The pods' <resource> by <type>
      Given deployment "web" has a total load of <load> in container "app"
      When an HPA for deployment "web" with:
        """
        maxReplicas: 9
        metrics:
          - type: Resource
            resource: {name: <resource>, target: {type: <type>, <target>}}
        """
      Then deployment "web" has <replicas> replicas

      Examples:
        | id           | resource | load         | type         | target                 | replicas |
        | cpu-value    | cpu      | 1400m CPU    | AverageValue | averageValue: 500m     | 3        |
        | memory       | memory   | 140Mi memory | Utilization  | averageUtilization: 50 | 2        |
        | memory-value | memory   | 130Mi memory | AverageValue | averageValue: 50Mi     | 3        |

    @id:hpa-container-<id>
    Scenario Outline: One container's <resource> by <type>, beside <other>
      Given deployment "web" has a total load of <load> in container "app"
      And container "proxy" of deployment "web" uses <proxy>
      When an HPA for deployment "web" with:
        """
        maxReplicas: 9
        metrics:
          - type: ContainerResource
            containerResource: {container: app, name: <resource>, target: {type: <type>, <target>}}
        """
      Then deployment "web" has 3 replicas

      Examples:
        | id           | resource | load         | type         | target                 | other       | proxy        |
        | cpu          | cpu      | 1400m CPU    | Utilization  | averageUtilization: 50 | an idle one | 0 CPU        |
        | cpu-value    | cpu      | 1400m CPU    | AverageValue | averageValue: 500m     | a busy one  | 2 CPU        |
        | memory       | memory   | 140Mi memory | Utilization  | averageUtilization: 50 | an idle one | 1Mi memory   |
        | memory-value | memory   | 140Mi memory | AverageValue | averageValue: 50Mi     | a busy one  | 200Mi memory |

  Rule: The second container is a sidecar

    Background:
      Given a deployment "web" with 1 replica requesting 1 CPU and 100Mi, and this pod spec:
        """
        initContainers:
          - {name: proxy, image: proxy, restartPolicy: Always, resources: {requests: {cpu: 1}}}
        """
      And container "app" of deployment "web" uses 200m CPU
      And deployment "web" has a total load of 1400m CPU in container "proxy"

    @id:hpa-sidecar-counts
    Scenario: Its load and its request count for the pod
      When an HPA for deployment "web" with 1 to 9 replicas targeting 50% CPU
      Then HPA "web" measures 45% CPU
      And deployment "web" never has more than 2 replicas

    @id:hpa-sidecar-ignored
    Scenario: Its load does not count for the other container
      When an HPA for deployment "web" with:
        """
        maxReplicas: 9
        metrics:
          - type: ContainerResource
            containerResource: {container: app, name: cpu, target: {type: Utilization, averageUtilization: 50}}
        """
      Then HPA "web" measures 20% CPU
      And deployment "web" never has more than 1 replica
