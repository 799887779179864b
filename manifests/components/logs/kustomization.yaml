# Reads the logs of instances that are in trouble. The right reaches every pod of the watched namespaces.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: ClusterRole, name: cnpg-unstick}
    patch: |-
      - op: add
        path: /rules/-
        value: {apiGroups: [""], resources: [pods/log], verbs: [get]}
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
                  - {name: CNPG_UNSTICK_INSTANCE_LOGS, value: "true"}
