# Needs Kubernetes 1.33 or later, an image built from guard's Dockerfile, and a ReadWriteMany volume that holds the
# project with its tasks.toml. The branches are left in that repository. When the job has ended, run in any pod that
# has the volume:
#   guard batch-merge /results/shard-* --out /results/merged
apiVersion: batch/v1
kind: Job
metadata:
  name: guard-backlog
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  backoffLimitPerIndex: 2
  podFailurePolicy:
    rules:
      - action: Ignore # An evicted shard goes on from where it was.
        onPodConditions:
          - type: DisruptionTarget
      # Only 75 means "try later". Any other failure would spend the same money again.
      - action: FailIndex
        onExitCodes:
          containerName: guard
          operator: NotIn
          values: [75]
  template:
    spec:
      restartPolicy: Never
      terminationGracePeriodSeconds: 90
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 1000
      containers:
        - name: guard
          image: guard:0.1.0
          command: [tini, -s, --, sh, -c]
          args:
            - | # Kubernetes counts from 0, and guard from 1.
              shard=`expr "$JOB_COMPLETION_INDEX" + 1`
              export GUARD_HOME="$RESULTS/state-$shard"
              exec guard batch tasks.toml --shard "$shard/$SHARDS" --jobs 2 --max-total-cost 60 --out "$RESULTS/shard-$shard"
          env:
            - { name: SHARDS, value: "2" } # The same as completions.
            - { name: RESULTS, value: /results }
          envFrom:
            - secretRef:
                name: guard-backlog # ANTHROPIC_API_KEY
          resources:
            limits:
              memory: 8Gi
          volumeMounts:
            - { name: data, mountPath: /work, subPath: project }
            - { name: data, mountPath: /results, subPath: results }
      volumes:
        - name: data
          persistentVolumeClaim:
            claimName: guard-backlog
