apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  # There may be no spare GPU for a new pod to start on before an old one ends.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 25%}
  template:
    spec:
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: inkmill
          image: inkmill-cuda
          args: [worker, --stages=recognize, --device=cuda, --metrics-host=0.0.0.0, --metrics-port=9100]
          resources:
            requests: {memory: 4Gi}
            limits: {memory: 8Gi, nvidia.com/gpu: 1}
