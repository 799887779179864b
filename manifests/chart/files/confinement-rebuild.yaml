# Made from manifests/components/rebuild/confinement.yaml by manifests/generate.py.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: cnpg-unstick-pod-update
  labels:
    app.kubernetes.io/name: cnpg-unstick
    app.kubernetes.io/component: confinement
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [UPDATE]}
  matchConditions:
    - name: only-cnpg-unstick
      expression: request.userInfo.username == 'system:serviceaccount:cnpg-system:cnpg-unstick'
  variables:
    - name: mark
      expression: "'alpha.cnpg.io/unrecoverable'"
    - name: note
      expression: "'cnpg-unstick.io/rebuild'"
    - name: before
      expression: oldObject.metadata.?annotations.orValue({})
    - name: after
      expression: object.metadata.?annotations.orValue({})
    - name: labels
      expression: oldObject.metadata.?labels.orValue({})
    - name: marks
      expression: >-
        variables.after[?variables.mark].orValue('') == 'true' && !(variables.mark in variables.before)
        && variables.after[?variables.note].orValue('').startsWith('marked ')
    - name: takesBack
      expression: >-
        !(variables.mark in variables.after) && variables.before[?variables.note].orValue('').startsWith('marked ')
  validations:
    - expression: >-
        object.spec == oldObject.spec
        && object.metadata.?labels == oldObject.metadata.?labels
        && object.metadata.?finalizers == oldObject.metadata.?finalizers
        && object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences
        && variables.before.all(key, key in [variables.mark, variables.note] || key in variables.after)
        && variables.after.all(key, key in [variables.mark, variables.note]
                                    || variables.before[?key] == optional.of(variables.after[key]))
        && (variables.marks || variables.takesBack)
      message: cnpg-unstick may only mark a pod unrecoverable, or take its own mark back
      reason: Forbidden
    - expression: >-
        !variables.marks || variables.labels[?'cnpg.io/podRole'].orValue('') == 'instance'
        && variables.labels[?'cnpg.io/instanceRole'].orValue('') == 'replica'
      message: cnpg-unstick may only mark instance pods that are labelled replica
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: cnpg-unstick-pod-update
  labels:
    app.kubernetes.io/name: cnpg-unstick
    app.kubernetes.io/component: confinement
spec:
  policyName: cnpg-unstick-pod-update
  validationActions: [Deny]
