apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../../manifests
components:
  - ../../../manifests/components/outage
  - ../../../manifests/components/logs
  - ../../../manifests/components/resize
  - ../../../manifests/components/rebuild
