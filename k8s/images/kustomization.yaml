# Name the images that you pushed. The driver and the workers must be of one release.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
images:
  - {name: inkmill-cpu, newName: registry.example/inkmill, newTag: 0.2.0-cpu}
  - {name: inkmill-cuda, newName: registry.example/inkmill, newTag: 0.2.0-cuda}
