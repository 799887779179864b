# The bindings name the ServiceAccount by its user name, as the admission policies must. An overlay that
# moves or renames it thus leaves it with no rights, and never with unconfined ones. See ../relocate.

# What it may do where Clusters live. Components add their rules here.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: cnpg-unstick
  labels:
    app.kubernetes.io/name: cnpg-unstick
rules:
  # First, because the status-via-* components replace it.
  - {apiGroups: [""], resources: [pods/proxy], verbs: [get]}
  - {apiGroups: [postgresql.cnpg.io], resources: [clusters], verbs: [get, list, watch]}
  - {apiGroups: [postgresql.cnpg.io], resources: [backups, poolers, scheduledbackups], verbs: [list]}
  - {apiGroups: [barmancloud.cnpg.io], resources: [objectstores], verbs: [get, list]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [persistentvolumeclaims, resourcequotas], verbs: [list]}
  - {apiGroups: [""], resources: [events], verbs: [list, create]}
  - {apiGroups: [""], resources: [namespaces], verbs: [get]}
  - {apiGroups: [batch], resources: [jobs], verbs: [list]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: cnpg-unstick
  labels:
    app.kubernetes.io/name: cnpg-unstick
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: cnpg-unstick
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: User
    name: system:serviceaccount:cnpg-system:cnpg-unstick
---
# To follow Namespace defaults and to find the operator, when no namespaces are named.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: cnpg-unstick-discovery
  labels:
    app.kubernetes.io/name: cnpg-unstick
rules:
  - {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [deployments], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: cnpg-unstick-discovery
  labels:
    app.kubernetes.io/name: cnpg-unstick
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: cnpg-unstick-discovery
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: User
    name: system:serviceaccount:cnpg-system:cnpg-unstick
---
# To tell whether a replacement pod could start, and to name a webhook that breaks it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: cnpg-unstick-cluster-reads
  labels:
    app.kubernetes.io/name: cnpg-unstick
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [list]}
  - {apiGroups: [""], resources: [persistentvolumes], verbs: [get]}
  - {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: cnpg-unstick-cluster-reads
  labels:
    app.kubernetes.io/name: cnpg-unstick
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: cnpg-unstick-cluster-reads
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: User
    name: system:serviceaccount:cnpg-system:cnpg-unstick
---
# Leader election, and the fleet-wide pause on its own Namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: cnpg-unstick-leader
  namespace: cnpg-system
  labels:
    app.kubernetes.io/name: cnpg-unstick
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [cnpg-unstick], verbs: [get, update]}
  - {apiGroups: [""], resources: [namespaces], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: cnpg-unstick-leader
  namespace: cnpg-system
  labels:
    app.kubernetes.io/name: cnpg-unstick
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: cnpg-unstick-leader
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: User
    name: system:serviceaccount:cnpg-system:cnpg-unstick
---
# CloudNativePG's own log, which alone shows some of its waits. It reaches every pod of this namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: cnpg-unstick-operator-log
  namespace: cnpg-system
  labels:
    app.kubernetes.io/name: cnpg-unstick
rules:
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: cnpg-unstick-operator-log
  namespace: cnpg-system
  labels:
    app.kubernetes.io/name: cnpg-unstick
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: cnpg-unstick-operator-log
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: User
    name: system:serviceaccount:cnpg-system:cnpg-unstick
