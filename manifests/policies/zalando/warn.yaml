# Changes that apply only to later volumes, or only if they take back one that failed.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: cnpg-unstick-zalando-warn
  labels:
    app.kubernetes.io/name: cnpg-unstick
    app.kubernetes.io/component: no-effect
spec:
  # A fault in a rule must never stand between an owner and their database.
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - {apiGroups: [acid.zalan.do], apiVersions: [v1], resources: [postgresqls], operations: [UPDATE]}
  variables:
    # The object's own annotation comes first, and its Namespace's is the default.
    - name: overridden
      expression: >-
        ([dyn(object), dyn(namespaceObject)].filter(owner, owner != null)
          .map(owner, owner.metadata.?annotations.orValue({}))
          .map(all, all.filter(key, key.lowerAscii() == 'cnpg-unstick.io/allow-no-effect').map(key, all[key]))
          .filter(found, size(found) > 0) + [['false']])[0][0].trim().lowerAscii() == 'true'
    # A pair, as is what is read from it: before, and after.
    - name: specs
      expression: "[oldObject, object].map(each, dyn(each).?spec.orValue({}))"
    - name: class
      expression: variables.specs.map(spec, spec.?volume.?storageClass.orValue(''))
    - name: version
      expression: variables.specs.map(spec, spec.?postgresql.?version.orValue(''))
    - name: size
      expression: variables.specs.map(spec, spec.?volume.?size.orValue(''))
    - name: lowersVersion
      expression: >-
        variables.version.all(version, version.matches('^[0-9]+([.][0-9]+)?$'))
        && double(variables.version[1]) < double(variables.version[0])
    - name: lowersSize
      expression: >-
        variables.size.all(size, isQuantity(size))
        && quantity(variables.size[1]).isLessThan(quantity(variables.size[0]))
    # Taking back a raise that never took effect is the cure for it. Only these tell that from a downgrade or a shrink.
    - name: status
      expression: dyn(oldObject).?status.?PostgresClusterStatus.orValue('')
    - name: unsettled
      expression: >-
        variables.status in ['Creating', 'CreateFailed', 'Updating', 'UpdateFailed', 'SyncFailed', 'Invalid']
    - name: upgradeFailed
      expression: "'last-major-upgrade-failure' in dyn(oldObject).metadata.?annotations.orValue({})"
  validations:
    - expression: variables.overridden || !variables.lowersVersion || !(variables.unsettled || variables.upgradeFailed)
      messageExpression: >-
        'spec.postgresql.version from "%s" to "%s" is let through because %s.'.format([
          variables.version[0], variables.version[1],
          variables.upgradeFailed ? 'the last major upgrade failed' : 'the status is ' + string(variables.status)])
        + ' It calls off an upgrade that has not happened, and has no effect on data that was upgraded.'
        + ' Check with SHOW server_version.'
    - expression: variables.overridden || !variables.lowersSize || !variables.unsettled
      messageExpression: >-
        'spec.volume.size from "%s" to "%s" is let through because the status is %s.'
          .format([variables.size[0], variables.size[1], variables.status])
        + ' It calls off a resize that has not happened, and has no effect on a claim that has grown.'
        + ' Check with kubectl get pvc.'
    - expression: variables.overridden || variables.class[0] == variables.class[1]
      messageExpression: >-
        'spec.volume.storageClass from '
        + variables.class.map(name, name == '' ? 'unset' : strings.quote(name)).join(' to ')
        + ' has no effect on existing volumes: a claim keeps its class.'
        + ' To move the data, replace the claim and pod of one replica at a time, then switch over.'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: cnpg-unstick-zalando-warn
  labels:
    app.kubernetes.io/name: cnpg-unstick
    app.kubernetes.io/component: no-effect
spec:
  policyName: cnpg-unstick-zalando-warn
  validationActions: [Warn]
