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
          # One process could not decode scans as fast as the card reads them.
          args: [worker, --stages=gpu, --workers=3, --device=cuda, --metrics-host=0.0.0.0, --metrics-port=9100]
          resources:
            requests: {cpu: "3", memory: 9Gi}
            limits: {memory: 18Gi, nvidia.com/gpu: 1}
