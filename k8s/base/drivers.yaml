# What every job's driver needs to know of the pools.
apiVersion: v1
kind: ConfigMap
metadata:
  name: drivers
data:
  INKMILL_GPU_QUEUE: "false"
