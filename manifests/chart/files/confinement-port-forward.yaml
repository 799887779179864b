# Made from manifests/components/status-via-port-forward/confinement.yaml by manifests/generate.py.
# This catches a mistake, but not a stolen token: admission sees only the ports in the URL, and a SPDY client
# names its ports later, inside the tunnel.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: cnpg-unstick-port-forward
  labels:
    app.kubernetes.io/name: cnpg-unstick
    app.kubernetes.io/component: confinement
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods/portforward], operations: [CONNECT]}
  matchConditions:
    - name: only-cnpg-unstick
      expression: request.userInfo.username == 'system:serviceaccount:cnpg-system:cnpg-unstick'
  validations:
    - expression: object.?ports.orValue([]) in [[8000], [9187]]
      message: cnpg-unstick may only forward port 8000 or 9187
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: cnpg-unstick-port-forward
  labels:
    app.kubernetes.io/name: cnpg-unstick
    app.kubernetes.io/component: confinement
spec:
  policyName: cnpg-unstick-port-forward
  validationActions: [Deny]
