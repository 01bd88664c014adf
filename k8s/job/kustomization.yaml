apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: inkmill
resources: [driver.yaml]
components: [../pod, ../images]
