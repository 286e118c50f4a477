@profile:node-scaling
Feature: A pod goes only where its volumes can

  @requires:volume-topology
  Rule: Volumes lie in zones

    @id:volume-class-<mode>
    Scenario Outline: The zone grows that the claim's class allows
      Given node groups:
        | name | size | min | max | zone |
        | east | 1    | 1   | 3   | e    |
        | west | 1    | 1   | 3   | w    |
      And a deployment "filler" with 2 replicas requesting 3 CPU and 1Gi
      And this object:
        """
        apiVersion: storage.k8s.io/v1
        kind: StorageClass
        metadata: {name: western}
        provisioner: disk.example.com
        volumeBindingMode: <binding>
        allowedTopologies: [{matchLabelExpressions: [{key: topology.kubernetes.io/zone, values: [w]}]}]
        """
      And the autoscaler is running
      When a deployment "web" with 2 replicas requesting 3 CPU and 1Gi, and this pod spec:
        """
        volumes:
          - name: data
            ephemeral: {volumeClaimTemplate: {spec: {storageClassName: western, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}
        """
      Then deployment "web" has 2 running pods in node group "west"
      And the node groups have a total size of 4

      Examples:
        | mode      | binding              |
        | waits     | WaitForFirstConsumer |
        | immediate | Immediate            |

    @requires:consolidation @id:volume-drain-zone
    Scenario: A node stays until its volume's zone has another
      Given node groups:
        | name | size | min | max | zone |
        | old  | 1    | 0   | 1   | e    |
      And the objects in "objects/database.yaml"
      And StatefulSet "db" is scaled to 1
      And StatefulSet "db" has 1 running pod
      And nodes outside any group:
        | name | zone |
        | far  | w    |
      And the autoscaler is running with:
        | scale-down-unneeded-time | 1m |
      Then StatefulSet "db" has 1 running pod in node group "old" for the next 3 minutes
      When nodes outside any group:
        | name | zone |
        | near | e    |
      Then node group "old" has size 0 within 8 minutes
      And StatefulSet "db" has 1 running pod

    @requires:scale-from-zero @timer:aws-refresh @id:volume-back-from-zero
    Scenario: A zone that has shrunk to zero grows again for its volume
      Given node groups:
        | name | size | min | max | zone |
        | east | 1    | 0   | 3   | e    |
        | west | 0    | 0   | 3   | w    |
      And the objects in "objects/database.yaml"
      And StatefulSet "db" is scaled to 1
      And StatefulSet "db" has 1 running pod
      And StatefulSet "db" is scaled to 0
      And the autoscaler is running with:
        | scale-down-unneeded-time | 1m |
      And node group "east" has 0 ready nodes
      When StatefulSet "db" is scaled to 1
      Then StatefulSet "db" has 1 running pod in node group "east"
      And node group "west" never has more than 0 nodes

    @id:volume-no-help-<claim>
    Scenario Outline: No node helps a pod that cannot have its claim
      Given node groups:
        | name | size | min | max |
        | a    | 1    | 1   | 5   |
      And this object:
        """
        apiVersion: v1
        kind: PersistentVolumeClaim
        metadata: {name: data}
        spec: {<spec>, resources: {requests: {storage: 1Gi}}}
        """
      And a deployment "db" with 2 replicas requesting 100m CPU and 1Gi, and this pod spec:
        """
        volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
        """
      And the autoscaler is running
      Then node group "a" has size 1 for the next 3 minutes
      When a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
      Then node group "a" has size 2

      Examples:
        | claim   | spec                                               |
        | unbound | accessModes: [ReadWriteOnce], storageClassName: "" |
        | in-use  | accessModes: [ReadWriteOncePod]                    |

  @requires:attach-limits
  Rule: A node attaches only so many volumes

    Background:
      Given node groups:
        | name | size | min | max | volumes | zone |
        | a    | 1    | 0   | 5   | 2       | east |
      And the objects in "objects/database.yaml"

    @id:attach-growth
    Scenario: The group grows for a pod that has room, but no slot
      Given the autoscaler is running
      When StatefulSet "db" is scaled to 3
      Then StatefulSet "db" has 3 running pods
      And node group "a" has size 2

    @requires:consolidation @id:attach-drain
    Scenario: A node stays until another has slots for its volumes
      Given StatefulSet "db" is scaled to 2
      And StatefulSet "db" has 2 running pods
      And nodes outside any group:
        | name  | volumes | zone |
        | first | 1       | east |
      And the autoscaler is running with:
        | enable-csi-node-aware-scheduling | true |
        | scale-down-unneeded-time         | 1m   |
      Then StatefulSet "db" has 2 running pods in node group "a" for the next 3 minutes
      When nodes outside any group:
        | name   | volumes | zone |
        | second | 1       | east |
      Then node group "a" has size 0 within 8 minutes
      And StatefulSet "db" has 2 running pods

    @id:attach-one-go
    Scenario: The first scale-up adds all the nodes that the volumes need
      Given new nodes of "a" take 6 minutes to join
      And the autoscaler is running with:
        | enable-csi-node-aware-scheduling | true |
      When StatefulSet "db" is scaled to 7
      Then node group "a" has size 4 within 1 minute
      And StatefulSet "db" has 7 running pods within 7 minutes
      And node group "a" never has more than 4 nodes

    @requires:scale-from-zero @timer:aws-refresh @id:attach-remembered
    Scenario: It does so from zero too, if the group has had a node
      Given new nodes of "a" take 6 minutes to join
      And the autoscaler is running with:
        | enable-csi-node-aware-scheduling | true |
        | scale-down-unneeded-time         | 2m   |
      And node group "a" has 0 ready nodes
      When StatefulSet "db" is scaled to 3
      Then node group "a" has size 2 within 1 minute
