apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: worker
spec:
  scaleTargetRef: {name: worker}
  minReplicaCount: 0
  maxReplicaCount: 100
  pollingInterval: 10
  cooldownPeriod: 120
  # The largest demand wins. The driver lengthens the queues as workers join, so the pool grows while work remains.
  triggers:
    - type: redis
      metadata: {listName: "detect", listLength: "2", addressFromEnv: REDIS_ADDRESS}
      authenticationRef: {name: redis}
    - type: redis
      metadata: {listName: "classify", listLength: "2", addressFromEnv: REDIS_ADDRESS}
      authenticationRef: {name: redis}
    - type: redis
      metadata: {listName: "recognize", listLength: "2", addressFromEnv: REDIS_ADDRESS}
      authenticationRef: {name: redis}
    # Work in hand is in no queue. This keeps busy pods, and starts one to take over from the last if it dies.
    - type: redis
      metadata: {listName: "unacked:detect+classify+recognize", listLength: "1", addressFromEnv: REDIS_ADDRESS}
      authenticationRef: {name: redis}
