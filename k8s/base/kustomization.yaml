apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: inkmill
resources: [namespace.yaml, access.yaml, drivers.yaml, redis.yaml, ../pool]
