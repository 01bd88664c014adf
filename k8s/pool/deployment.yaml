apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  # The number of replicas is KEDA's to set.
  selector:
    matchLabels:
      app.kubernetes.io/component: worker
  template:
    metadata:
      labels:
        app.kubernetes.io/component: worker
    spec:
      # A worker finishes its shard on SIGTERM. A kill costs only that shard's work.
      terminationGracePeriodSeconds: 300
      containers:
        - name: inkmill
          args:
            - worker
            - --stages=detect,classify,recognize
            - --device=cpu
            - --metrics-host=0.0.0.0
            - --metrics-port=9100
          resources:
            requests: {cpu: "1", memory: 1Gi, ephemeral-storage: 1Gi}
            limits: {memory: 3Gi}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 90
          # It fails when the loop that takes messages has stopped, though the process lives.
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 20
            timeoutSeconds: 10
            terminationGracePeriodSeconds: 30
