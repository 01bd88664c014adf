# A GPU pool beside the CPU pool. Drivers send it the stages whose time goes to networks, which differ by pipeline.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: inkmill
resources: [../../base, pool]
components: [../../images]
patches:
  - target: {kind: ConfigMap, name: drivers}
    patch: |
      - {op: replace, path: /data/INKMILL_GPU_QUEUE, value: "true"}
