# Reads /pg/status from each pod's own address, which needs no right. List it after network-policy.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: ClusterRole, name: cnpg-unstick}
    patch: |-
      - {op: test, path: /rules/0/resources/0, value: pods/proxy}
      - {op: remove, path: /rules/0}
  - target: {kind: NetworkPolicy, name: cnpg-unstick}
    patch: |-
      - op: add
        path: /spec/egress/-
        value:
          to:
            - namespaceSelector: {}
              podSelector:
                matchLabels: {cnpg.io/podRole: instance}
          ports:
            - port: 8000
            - port: 9187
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
                  - {name: CNPG_UNSTICK_STATUS_VIA, value: direct}
