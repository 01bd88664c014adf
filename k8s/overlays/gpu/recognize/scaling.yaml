apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: worker
spec:
  scaleTargetRef: {name: worker-gpu}
  maxReplicaCount: 4
  triggers:
    - type: redis
      metadata: {listName: "recognize", listLength: "8", addressFromEnv: REDIS_ADDRESS}
      authenticationRef: {name: redis}
    - type: redis
      metadata: {listName: "unacked:recognize", listLength: "1", addressFromEnv: REDIS_ADDRESS}
      authenticationRef: {name: redis}
