# Made from manifests/components/outage/confinement.yaml by manifests/generate.py.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: cnpg-unstick-job-deletion
  labels:
    app.kubernetes.io/name: cnpg-unstick
    app.kubernetes.io/component: confinement
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [batch], apiVersions: [v1], resources: [jobs], operations: [DELETE]}
  matchConditions:
    - name: only-cnpg-unstick
      expression: request.userInfo.username == 'system:serviceaccount:cnpg-system:cnpg-unstick'
  validations:
    - expression: >-
        oldObject.metadata.?labels[?'cnpg.io/jobRole'].orValue('') == 'join'
        && oldObject.metadata.?ownerReferences.orValue([])
          .exists(owner, owner.kind == 'Cluster' && owner.apiVersion == 'postgresql.cnpg.io/v1')
        && oldObject.?status.?succeeded.orValue(0) == 0
      message: cnpg-unstick may only delete a Cluster's join Job that has not succeeded
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: cnpg-unstick-job-deletion
  labels:
    app.kubernetes.io/name: cnpg-unstick
    app.kubernetes.io/component: confinement
spec:
  policyName: cnpg-unstick-job-deletion
  validationActions: [Deny]
