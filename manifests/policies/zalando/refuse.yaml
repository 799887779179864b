# Changes that Zalando's postgres-operator accepts and never carries out.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: cnpg-unstick-zalando-refuse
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
    - name: initdb
      expression: variables.specs.map(spec, spec.?patroni.?initdb.orValue({}))
    - name: clone
      expression: variables.specs.map(spec, spec.?clone.orValue({}))
    - name: initdbChanges
      expression: >-
        variables.initdb[1].filter(key, variables.initdb[0][?key] != variables.initdb[1][?key])
        + variables.initdb[0].filter(key, !(key in variables.initdb[1]))
    # Dropping an access key is no idle change: that takes it out of the pods.
    - name: cloneChanges
      expression: >-
        variables.clone[1].filter(key, variables.clone[0][?key] != variables.clone[1][?key])
        + variables.clone[0].filter(key, !(key in variables.clone[1]) && !key.contains('access_key'))
    # Until the data directory exists, correcting how it is made does have an effect.
    - name: stillCreating
      expression: variables.status in ['Creating', 'CreateFailed']
    - name: toOverride
      expression: "' To apply it anyway, annotate with cnpg-unstick.io/allow-no-effect=true.'"
    - name: toRevert
      expression: >-
        ' To take back a raise that never took effect, annotate with cnpg-unstick.io/allow-no-effect=true'
        + ' in the same change, and remove that afterwards.'
  validations:
    - expression: variables.overridden || !variables.lowersVersion || variables.unsettled || variables.upgradeFailed
      messageExpression: >-
        'spec.postgresql.version from "%s" to "%s" would have no effect: the operator never downgrades the data.'
          .format([variables.version[0], variables.version[1]])
        + ' Create a new cluster on the older version and restore a dump into it.' + variables.toRevert
    - expression: variables.overridden || !variables.lowersSize || variables.unsettled
      messageExpression: >-
        'spec.volume.size from "%s" to "%s" would have no effect: a volume cannot shrink.'
          .format([variables.size[0], variables.size[1]])
        + ' Clone into a new cluster with smaller volumes.' + variables.toRevert
    - expression: variables.overridden || variables.stillCreating || size(variables.initdbChanges) == 0
      messageExpression: >-
        variables.initdbChanges.map(key, 'spec.patroni.initdb.%s from %s to %s'.format([key,
          variables.initdb[0][?key].optMap(value, strings.quote(value)).orValue('unset'),
          variables.initdb[1][?key].optMap(value, strings.quote(value)).orValue('unset')])).join(', ')
        + ' would have no effect but to restart the pods: initdb runs once, at creation.'
        + ' Create a new cluster with these options and restore a dump into it.' + variables.toOverride
    # Dropping the whole section passes for the same reason.
    - expression: >-
        variables.overridden || variables.stillCreating
        || size(variables.cloneChanges) == 0 || size(variables.clone[1]) == 0
      messageExpression: >-
        variables.cloneChanges.map(key, 'spec.clone.%s from %s'.format([key, variables.clone.map(clone,
          !(key in clone) ? 'unset'
          : key.contains('access_key') ? '(hidden)'
          : strings.quote(string(clone[key]))).join(' to ')])).join(', ')
        + ' would have no effect but to restart the pods: a cluster is cloned once, at creation.'
        + ' Create a new cluster with this clone section.' + variables.toOverride
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: cnpg-unstick-zalando-refuse
  labels:
    app.kubernetes.io/name: cnpg-unstick
    app.kubernetes.io/component: no-effect
spec:
  policyName: cnpg-unstick-zalando-refuse
  validationActions: [Deny]
