# Reports through the conditions cnpg-unstick.io/Stalled, Repairing and AtRisk.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: ClusterRole, name: cnpg-unstick}
    patch: |-
      - op: add
        path: /rules/-
        value: {apiGroups: [postgresql.cnpg.io], resources: [clusters/status], verbs: [patch]}
  - target: {kind: ValidatingAdmissionPolicy, name: cnpg-unstick-status}
    patch: |-
      - {op: test, path: /spec/variables/0/name, value: mayReport}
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
                  - {name: CNPG_UNSTICK_CONDITIONS, value: "true"}
