# GPUs recognize. The CPU pool keeps the other stages, which are mostly decoding and geometry.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: inkmill
resources: [../../base, recognize]
components: [../../images]
patches:
  - target: {kind: Deployment, labelSelector: inkmill/pool=cpu}
    patch: |
      - {op: replace, path: /spec/template/spec/containers/0/args/1, value: "--stages=detect,classify"}
  - target: {kind: ScaledObject, labelSelector: inkmill/pool=cpu}
    patch: |
      - {op: replace, path: /spec/triggers/3/metadata/listName, value: "unacked:detect+classify"}
      - {op: remove, path: /spec/triggers/2}
