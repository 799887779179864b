# Made from manifests/components/resize/confinement.yaml by manifests/generate.py.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: cnpg-unstick-pvc-update
  labels:
    app.kubernetes.io/name: cnpg-unstick
    app.kubernetes.io/component: confinement
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [persistentvolumeclaims], operations: [UPDATE]}
  matchConditions:
    - name: only-cnpg-unstick
      expression: request.userInfo.username == 'system:serviceaccount:cnpg-system:cnpg-unstick'
  validations:
    - expression: >-
        oldObject.metadata.?labels[?'cnpg.io/pvcRole'].orValue('') in ['PG_DATA', 'PG_WAL']
        && oldObject.metadata.?ownerReferences.orValue([])
          .exists(owner, owner.kind == 'Cluster' && owner.apiVersion == 'postgresql.cnpg.io/v1')
      message: cnpg-unstick may only change a Cluster's PVC for data or WAL
      reason: Forbidden
    # Beside the request, Kubernetes lets only these fields of the spec change.
    - expression: >-
        object.metadata.?labels == oldObject.metadata.?labels
        && object.metadata.?annotations == oldObject.metadata.?annotations
        && object.metadata.?finalizers == oldObject.metadata.?finalizers
        && object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences
        && object.spec.?volumeName == oldObject.spec.?volumeName
        && object.spec.?storageClassName == oldObject.spec.?storageClassName
        && object.spec.?volumeAttributesClassName == oldObject.spec.?volumeAttributesClassName
        && !quantity(dyn(object.spec.resources).requests.storage)
          .isLessThan(quantity(dyn(oldObject.spec.resources).requests.storage))
      message: cnpg-unstick may only raise the size that a PVC requests
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: cnpg-unstick-pvc-update
  labels:
    app.kubernetes.io/name: cnpg-unstick
    app.kubernetes.io/component: confinement
spec:
  policyName: cnpg-unstick-pvc-update
  validationActions: [Deny]
---
# The size comes from taking every Cluster of the namespace as a parameter.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: cnpg-unstick-pvc-size
  labels:
    app.kubernetes.io/name: cnpg-unstick
    app.kubernetes.io/component: confinement
spec:
  # Parameters are fetched before matchConditions are read: under Fail, trouble there would stop anyone's PVC.
  failurePolicy: Ignore
  paramKind: {apiVersion: postgresql.cnpg.io/v1, kind: Cluster}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [persistentvolumeclaims], operations: [UPDATE]}
  matchConditions:
    - name: only-cnpg-unstick
      expression: request.userInfo.username == 'system:serviceaccount:cnpg-system:cnpg-unstick'
  variables:
    - name: storage
      expression: >-
        object.metadata.?labels[?'cnpg.io/pvcRole'].orValue('') == 'PG_WAL'
        ? params.spec.?walStorage.orValue({}) : params.spec.?storage.orValue({})
    - name: size
      expression: >-
        variables.storage.?size.orValue('') != '' ? variables.storage.size
        : string(variables.storage.?pvcTemplate.?resources.?requests.?storage.orValue('0'))
  validations:
    - expression: >-
        !oldObject.metadata.?ownerReferences.orValue([]).exists(owner, owner.uid == params.metadata.uid)
        || !quantity(dyn(object.spec.resources).requests.storage).isGreaterThan(quantity(variables.size))
      message: cnpg-unstick may not grow a PVC beyond the size in its Cluster's spec
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: cnpg-unstick-pvc-size
  labels:
    app.kubernetes.io/name: cnpg-unstick
    app.kubernetes.io/component: confinement
spec:
  policyName: cnpg-unstick-pvc-size
  validationActions: [Deny]
  paramRef:
    selector: {}
    parameterNotFoundAction: Allow
