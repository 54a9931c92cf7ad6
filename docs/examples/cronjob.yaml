# Needs Kubernetes 1.31 or later, an image built from guard's Dockerfile, and a volume that holds the project.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: guard-nightly
spec:
  schedule: "17 3 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 3
      podFailurePolicy:
        rules:
          # Only 75 means "try later". Any other failure would spend the same money again.
          - action: FailJob
            onExitCodes:
              containerName: guard
              operator: NotIn
              values: [75]
      template:
        spec:
          restartPolicy: Never
          activeDeadlineSeconds: 3000
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
            fsGroup: 1000
          containers:
            - name: guard
              image: guard:0.1.0
              args:
                - run
                - --json
                - --harness=claude
                - --approve=workspace
                - --verify=make test
                - --max-minutes=45
                - --max-cost=5
                - --max-memory=3500
                - Make the tests pass.
              env:
                - name: GUARD_HOME
                  value: /state
              envFrom:
                - secretRef:
                    name: guard-nightly # ANTHROPIC_API_KEY, and GUARD_WEBHOOK_URL if you want it.
              resources:
                limits:
                  memory: 4Gi
              volumeMounts:
                - { name: data, mountPath: /work, subPath: project }
                - { name: data, mountPath: /state, subPath: state }
          volumes:
            - name: data
              persistentVolumeClaim:
                claimName: guard-nightly
