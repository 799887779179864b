# Gives up reading the log of CloudNativePG. A Cluster with a plugin other than Barman Cloud is then not repaired.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {name: cnpg-unstick-operator-log}
    patch: |-
      $patch: delete
      kind: any
      metadata: {name: any}
