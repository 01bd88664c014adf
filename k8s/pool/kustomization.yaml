# A pool: workers that serve the same stages, and their autoscaler. As it stands it serves all three on CPUs.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [deployment.yaml, scaling.yaml]
components: [../pod]
labels:
  - pairs: {inkmill/pool: cpu}
    includeSelectors: true
