# Replicas of the gateway on Postgres. docs/guides/deployment.md has the steps.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: colony-gateway
resources:
  - namespace.yaml
  - config.yaml
  - gateway.yaml
images:
  # Build the repository's Dockerfile, push the image, and name it here.
  - name: colony-gateway
    newName: registry.example.com/colony-gateway
    newTag: 0.2.0
