apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: cnpg-unstick-pod-creation
  labels:
    app.kubernetes.io/name: cnpg-unstick
    app.kubernetes.io/component: confinement
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  matchConditions:
    - name: only-cnpg-unstick
      expression: request.userInfo.username == 'system:serviceaccount:cnpg-system:cnpg-unstick'
  validations:
    - expression: request.?dryRun.orValue(false)
      message: cnpg-unstick may only create pods as a dry run
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: cnpg-unstick-pod-creation
  labels:
    app.kubernetes.io/name: cnpg-unstick
    app.kubernetes.io/component: confinement
spec:
  policyName: cnpg-unstick-pod-creation
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: cnpg-unstick-pod-deletion
  labels:
    app.kubernetes.io/name: cnpg-unstick
    app.kubernetes.io/component: confinement
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [DELETE]}
  matchConditions:
    - name: only-cnpg-unstick
      expression: request.userInfo.username == 'system:serviceaccount:cnpg-system:cnpg-unstick'
  variables:
    - name: mayEndOutage
      expression: "false"
    - name: labels
      expression: oldObject.metadata.?labels.orValue({})
    - name: pending
      expression: oldObject.?status.?phase.orValue('') == 'Pending'
    # A pod that never started has no role label. An outgoing primary's is "unhealthy".
    - name: standby
      expression: >-
        ['cnpg.io/instanceRole', 'role'].all(key, variables.labels[?key].orValue('replica') == 'replica')
        && ('cnpg.io/instanceRole' in variables.labels || variables.pending)
    - name: ready
      expression: oldObject.?status.?conditions.orValue([]).exists(each, each.type == 'Ready' && each.status == 'True')
  validations:
    - expression: >-
        variables.labels[?'cnpg.io/podRole'].orValue('') == 'instance' && (variables.standby || variables.mayEndOutage)
      message: cnpg-unstick may only remove instance pods that are labelled replica, or have never started
      reason: Forbidden
    - expression: variables.standby || !variables.ready
      message: cnpg-unstick may only delete a primary's pod that is not ready
      reason: Forbidden
    # By force, the name would be free for a second pod on the same volumes while the first may still run.
    - expression: >-
        variables.standby || has(request.options.preconditions) && has(request.options.preconditions.uid)
        && !(has(request.options.gracePeriodSeconds) && request.options.gracePeriodSeconds == 0)
      message: cnpg-unstick may only delete a primary's pod by its UID, and never by force
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: cnpg-unstick-pod-deletion
  labels:
    app.kubernetes.io/name: cnpg-unstick
    app.kubernetes.io/component: confinement
spec:
  policyName: cnpg-unstick-pod-deletion
  validationActions: [Deny]
---
# An Eviction carries only the pod's name. Its labels come from taking every pod of the namespace as a parameter.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: cnpg-unstick-pod-eviction
  labels:
    app.kubernetes.io/name: cnpg-unstick
    app.kubernetes.io/component: confinement
spec:
  # Parameters are fetched before matchConditions are read: under Fail, trouble there would stop anyone's drain.
  failurePolicy: Ignore
  paramKind: {apiVersion: v1, kind: Pod}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods/eviction], operations: [CREATE]}
  matchConditions:
    - name: only-cnpg-unstick
      expression: request.userInfo.username == 'system:serviceaccount:cnpg-system:cnpg-unstick'
  variables:
    - name: labels
      expression: params.metadata.?labels.orValue({})
    - name: pending
      expression: params.?status.?phase.orValue('') == 'Pending'
  validations:
    - expression: >-
        params.metadata.name != request.name
        || variables.labels[?'cnpg.io/podRole'].orValue('') == 'instance'
        && ['cnpg.io/instanceRole', 'role'].all(key, variables.labels[?key].orValue('replica') == 'replica')
        && ('cnpg.io/instanceRole' in variables.labels || variables.pending)
      message: cnpg-unstick may only remove instance pods that are labelled replica, or have never started
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: cnpg-unstick-pod-eviction
  labels:
    app.kubernetes.io/name: cnpg-unstick
    app.kubernetes.io/component: confinement
spec:
  policyName: cnpg-unstick-pod-eviction
  validationActions: [Deny]
  paramRef:
    selector: {}
    parameterNotFoundAction: Allow
