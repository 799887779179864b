# The right to rebuild a standby, on top of the repair and logs components. Each Cluster still has to opt in.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - confinement.yaml
patches:
  - target: {kind: ClusterRole, name: cnpg-unstick}
    patch: |-
      - op: add
        path: /rules/-
        value: {apiGroups: [""], resources: [pods], verbs: [patch]}
  - patch: |-
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: cnpg-unstick, namespace: cnpg-system}
      spec:
        template:
          spec:
            containers:
              - name: controller
                env:
                  - {name: CNPG_UNSTICK_REBUILD, value: "true"}
