# RBAC grants whole verbs. These policies narrow each one to the requests that the controller makes.

apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: cnpg-unstick-proxy
  labels:
    app.kubernetes.io/name: cnpg-unstick
    app.kubernetes.io/component: confinement
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods/proxy], operations: [CONNECT]}
  matchConditions:
    - name: only-cnpg-unstick
      expression: request.userInfo.username == 'system:serviceaccount:cnpg-system:cnpg-unstick'
  validations:
    # The same port takes a new instance manager binary at /update.
    - expression: >-
        request.name.matches('^https?:[^:]+:8000$') && object.?path.orValue('') == '/pg/status'
        || request.name.matches('^https?:[^:]+:9187$') && object.?path.orValue('') == '/metrics'
      message: cnpg-unstick may only read /pg/status on port 8000, and /metrics on port 9187
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: cnpg-unstick-proxy
  labels:
    app.kubernetes.io/name: cnpg-unstick
    app.kubernetes.io/component: confinement
spec:
  policyName: cnpg-unstick-proxy
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: cnpg-unstick-events
  labels:
    app.kubernetes.io/name: cnpg-unstick
    app.kubernetes.io/component: confinement
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [events], operations: [CREATE]}
  matchConditions:
    - name: only-cnpg-unstick
      expression: request.userInfo.username == 'system:serviceaccount:cnpg-system:cnpg-unstick'
  variables:
    # The type checker would also hold it against the Event of events.k8s.io.
    - name: event
      expression: dyn(object)
  validations:
    - expression: >-
        variables.event.?source.?component.orValue('') == 'cnpg-unstick'
        && variables.event.involvedObject.?kind.orValue('') == 'Cluster'
        && variables.event.involvedObject.?apiVersion.orValue('').startsWith('postgresql.cnpg.io/')
      message: cnpg-unstick may only post Events about Clusters, under its own name
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: cnpg-unstick-events
  labels:
    app.kubernetes.io/name: cnpg-unstick
    app.kubernetes.io/component: confinement
spec:
  policyName: cnpg-unstick-events
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: cnpg-unstick-leases
  labels:
    app.kubernetes.io/name: cnpg-unstick
    app.kubernetes.io/component: confinement
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [coordination.k8s.io], apiVersions: [v1], resources: [leases], operations: [CREATE, UPDATE]}
  matchConditions:
    - name: only-cnpg-unstick
      expression: request.userInfo.username == 'system:serviceaccount:cnpg-system:cnpg-unstick'
  variables:
    - name: isLeaderLease
      expression: >-
        object.metadata.name == 'cnpg-unstick' && request.namespace == request.userInfo.username.split(':')[2]
    - name: isRepairRecord
      expression: >-
        'cnpg-unstick.io/state' in object.metadata.?labels.orValue({})
        && object.metadata.?ownerReferences.orValue([]).exists(owner,
             owner.kind == 'Cluster' && object.metadata.name == 'cnpg-unstick-' + owner.name)
    # From 1.30 CloudNativePG names a Lease after each Cluster, so a name alone proves nothing.
    - name: belongsToAnother
      expression: oldObject != null && !('cnpg-unstick.io/state' in oldObject.metadata.?labels.orValue({}))
  validations:
    - expression: variables.isLeaderLease || (variables.isRepairRecord && !variables.belongsToAnother)
      message: cnpg-unstick may only write its leader Lease and its own repair records
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: cnpg-unstick-leases
  labels:
    app.kubernetes.io/name: cnpg-unstick
    app.kubernetes.io/component: confinement
spec:
  policyName: cnpg-unstick-leases
  validationActions: [Deny]
---
# Two components share the right to patch a Cluster's status. Each switches on its own half of this policy.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: cnpg-unstick-status
  labels:
    app.kubernetes.io/name: cnpg-unstick
    app.kubernetes.io/component: confinement
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [postgresql.cnpg.io], apiVersions: [v1], resources: [clusters/status], operations: [UPDATE]}
  matchConditions:
    - name: only-cnpg-unstick
      expression: request.userInfo.username == 'system:serviceaccount:cnpg-system:cnpg-unstick'
  variables:
    - name: mayReport
      expression: "false"
    - name: maySwitchOver
      expression: "false"
    # dyn() reads the status as a map, so that a field from a newer CloudNativePG is covered too.
    - name: before
      expression: dyn(oldObject).?status.orValue({})
    - name: after
      expression: dyn(object).?status.orValue({})
    - name: changedFields
      expression: >-
        variables.after.filter(field, variables.before[?field] != variables.after[?field])
        + variables.before.filter(field, !(field in variables.after))
    - name: conditionsBefore
      expression: variables.before.?conditions.orValue([])
    - name: conditionsAfter
      expression: variables.after.?conditions.orValue([])
    - name: changedConditions
      expression: >-
        (variables.conditionsBefore + variables.conditionsAfter).map(c, c.type).filter(name,
          variables.conditionsBefore.filter(c, c.type == name)
          != variables.conditionsAfter.filter(c, c.type == name))
    - name: isSwitchover
      expression: >-
        variables.maySwitchOver
        && variables.after.?phase.orValue('') == 'Switchover in progress'
        && variables.after.?targetPrimary.orValue('') in variables.before.?instanceNames.orValue([])
  validations:
    - expression: >-
        variables.changedFields.all(field, field == 'conditions' || (variables.isSwitchover
          && field in ['targetPrimary', 'targetPrimaryTimestamp', 'phase', 'phaseReason']))
      messageExpression: >-
        'cnpg-unstick may not make this change to status.'
        + variables.changedFields.filter(field, field != 'conditions').join(', status.')
      reason: Forbidden
    - expression: >-
        variables.changedConditions.all(name, name.startsWith('cnpg-unstick.io/')
          ? variables.mayReport
          : name == 'Ready' && variables.isSwitchover
            && variables.conditionsAfter.filter(c, c.type == name).map(c, c.status) == ['False'])
      message: cnpg-unstick may not make this change to status.conditions
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: cnpg-unstick-status
  labels:
    app.kubernetes.io/name: cnpg-unstick
    app.kubernetes.io/component: confinement
spec:
  policyName: cnpg-unstick-status
  validationActions: [Deny]
