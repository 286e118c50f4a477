# Three shards as an Indexed Job. The image is yours: add your features and your subject to /work in
# the image of a release. Each pod starts its own control planes, and needs no rights in this cluster.
# When the Job has ended, run `plimsoll merge /results` in a pod that mounts the same claim.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: plimsoll-results}
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 1Gi}
---
apiVersion: batch/v1
kind: Job
metadata: {name: plimsoll}
spec:
  completionMode: Indexed
  completions: 3
  parallelism: 3
  # A shard that fails is not run again, and stops no other.
  backoffLimitPerIndex: 0
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      containers:
        - name: plimsoll
          image: example/plimsoll-suite
          command: [sh, -c]
          # Kubernetes turns $$ into $.
          args:
            - exec plimsoll run features --subject subject.yaml --jobs 3 --shard "$$((JOB_COMPLETION_INDEX + 1))/3" --out "/results/$JOB_COMPLETION_INDEX"
          env:
            # So that the results of an earlier Job cannot stand in for a pod that never started.
            - name: PLIMSOLL_RUN_ID
              valueFrom:
                fieldRef: {fieldPath: "metadata.labels['batch.kubernetes.io/controller-uid']"}
          resources:
            requests: {cpu: "2", memory: 4Gi}
          volumeMounts:
            - {name: results, mountPath: /results}
            - {name: memory, mountPath: /dev/shm}
      volumes:
        - name: results
          persistentVolumeClaim: {claimName: plimsoll-results}
        # etcd syncs every write, which costs nothing in memory.
        - name: memory
          emptyDir: {medium: Memory}
