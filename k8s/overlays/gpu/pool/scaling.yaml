apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: worker
spec:
  scaleTargetRef: {name: worker-gpu}
  maxReplicaCount: 4
  triggers:
    - type: redis
      metadata: {listName: "gpu", listLength: "12", addressFromEnv: REDIS_ADDRESS}
      authenticationRef: {name: redis}
    - type: redis
      metadata: {listName: "unacked:gpu", listLength: "3", addressFromEnv: REDIS_ADDRESS}
      authenticationRef: {name: redis}
