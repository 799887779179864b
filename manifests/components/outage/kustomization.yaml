# The rights to end an outage, on top of the repair component. Each Cluster still has to opt in by annotation.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - confinement.yaml
patches:
  - target: {kind: ClusterRole, name: cnpg-unstick}
    patch: |-
      - op: add
        path: /rules/-
        value: {apiGroups: [batch], resources: [jobs], verbs: [delete]}
  - target: {kind: ValidatingAdmissionPolicy, name: cnpg-unstick-pod-deletion}
    patch: |-
      - {op: test, path: /spec/variables/0/name, value: mayEndOutage}
      - {op: replace, path: /spec/variables/0/expression, value: "true"}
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
                  - {name: CNPG_UNSTICK_OUTAGE, value: "true"}
