# The five operators as one add-on. Name your image in an overlay, or with `make deploy IMG=...`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - kindred.yaml
