apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
nameSuffix: -gpu
resources: [../../../pool]
labels:
  - pairs: {inkmill/pool: gpu}
    includeSelectors: true
patches:
  - path: deployment.yaml
  - path: scaling.yaml
