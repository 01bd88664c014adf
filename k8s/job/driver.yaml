# Give each job its own name, pipeline, source and --out.
apiVersion: batch/v1
kind: Job
metadata:
  name: books
spec:
  # A new driver goes on where the last one stopped.
  backoffLimit: 20
  podFailurePolicy:
    rules:
      # Wrong usage, done with failed pages, cancelled. A restart would change nothing, or undo the cancelling.
      - action: FailJob
        onExitCodes: {containerName: inkmill, operator: In, values: [2, 3, 4]}
      - action: Ignore
        onPodConditions:
          - {type: DisruptionTarget, status: "True"}
  template:
    metadata:
      labels:
        app.kubernetes.io/component: driver
    spec:
      restartPolicy: Never
      # On SIGTERM the driver puts the finished pages into the tables.
      terminationGracePeriodSeconds: 120
      containers:
        - name: inkmill
          # It needs no probe: it exits when no page has finished for --patience seconds.
          args:
            - run
            - books
            - s3://your-bucket/scans
            - --out=s3://your-bucket/results
            - --workers=2
            - --metrics-host=0.0.0.0
            - --metrics-port=9100
          env:
            - name: INKMILL_GPU_QUEUE
              valueFrom:
                configMapKeyRef: {name: drivers, key: INKMILL_GPU_QUEUE, optional: true}
          resources:
            requests: {cpu: "1", memory: 1Gi, ephemeral-storage: 2Gi}
            limits: {memory: 3Gi}
