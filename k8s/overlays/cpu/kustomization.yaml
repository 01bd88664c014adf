# One pool serves every stage, so no core waits for work of its own kind.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../base]
components: [../../images]
