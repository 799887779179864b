# Changes that leave today's volumes and data as they are, and have a later use.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: cnpg-unstick-cnpg-warn
  labels:
    app.kubernetes.io/name: cnpg-unstick
    app.kubernetes.io/component: no-effect
spec:
  # A fault in a rule must never stand between an owner and their database.
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - {apiGroups: [postgresql.cnpg.io], apiVersions: [v1], resources: [clusters], operations: [UPDATE]}
  variables:
    # The object's own annotation comes first, and its Namespace's is the default.
    - name: overridden
      expression: >-
        ([dyn(object), dyn(namespaceObject)].filter(owner, owner != null)
          .map(owner, owner.metadata.?annotations.orValue({}))
          .map(all, all.filter(key, key.lowerAscii() == 'cnpg-unstick.io/allow-no-effect').map(key, all[key]))
          .filter(found, size(found) > 0) + [['false']])[0][0].trim().lowerAscii() == 'true'
    - name: specs
      expression: "[oldObject, object].map(each, dyn(each).?spec.orValue({}))"
    - name: volumes
      expression: >-
        variables.specs.map(spec,
          ['storage', 'walStorage'].filter(key, key in spec).map(key, [dyn('spec.' + key), spec[key]])
          + spec.?tablespaces.orValue([]).map(each,
              [dyn('spec.tablespaces[%s].storage'.format([each.name])), each.?storage.orValue({})]))
    # Each volume that is there before and after: its path, and the pair of its settings.
    - name: kept
      expression: >-
        variables.volumes[1]
          .map(after, {
            'path': after[0],
            'pair': dyn(variables.volumes[0].filter(before, before[0] == after[0]).map(before, before[1])
              + [after[1]])})
          .filter(volume, size(volume.pair) == 2)
    - name: classChanges
      expression: >-
        variables.kept
          .map(volume, [string(volume.path)] + volume.pair.map(each,
            each.?storageClass.or(each.?pvcTemplate.?storageClassName)
              .optMap(name, strings.quote(name)).orValue('unset')))
          .filter(row, row[1] != row[2])
    - name: accessModeChanges
      expression: >-
        variables.kept
          .map(volume, [volume.path] + volume.pair.map(each, each.?pvcTemplate.?accessModes.orValue([]))
            .map(modes, size(modes) == 0 ? dyn(['ReadWriteOnce']) : modes))
          .filter(row, !sets.equivalent(row[1], row[2]))
    - name: growth
      expression: >-
        variables.kept
          .map(volume, [string(volume.path)] + volume.pair.map(each, string(
            each.?size.orValue('') != '' ? each.size : each.?pvcTemplate.?resources.?requests.?storage.orValue(''))))
          .filter(row, isQuantity(row[1]) && isQuantity(row[2]) && quantity(row[2]).isGreaterThan(quantity(row[1])))
    - name: snapshots
      expression: variables.specs.map(spec, spec.?bootstrap.?recovery.?volumeSnapshots.orValue({}))
    - name: newSources
      expression: >-
        [['source'] + variables.specs.map(spec, string(spec.?bootstrap.?recovery.?source.orValue(''))),
         ['backup'] + variables.specs.map(spec, string(spec.?bootstrap.?recovery.?backup.?name.orValue('')))]
          .filter(row, row[2] != '' && row[1] != row[2])
    - name: toReplace
      expression: "' Replace one standby at a time with kubectl cnpg destroy, then switch over.'"
  validations:
    - expression: variables.overridden || size(variables.classChanges) == 0
      messageExpression: >-
        variables.classChanges.map(row, '%s.storageClass from %s to %s'.format([row[0], row[1], row[2]])).join(', ')
        + ' has no effect on existing volumes: a claim keeps its class.' + variables.toReplace
    - expression: variables.overridden || size(variables.accessModeChanges) == 0
      messageExpression: >-
        variables.accessModeChanges
          .map(row, '%s.pvcTemplate.accessModes from %s to %s'.format([row[0], row[1].join(','), row[2].join(',')]))
          .join(', ')
        + ' has no effect on existing volumes: a claim keeps its access modes.' + variables.toReplace
    # The operator reads the flag under spec.storage for every volume, and ignores the others.
    - expression: >-
        variables.overridden || size(variables.growth) == 0
        || variables.specs[1].?storage.?resizeInUseVolumes.orValue(true)
      messageExpression: >-
        variables.growth.map(row, '%s.size from "%s" to "%s"'.format([row[0], row[1], row[2]])).join(', ')
        + ' has no effect on existing volumes: spec.storage.resizeInUseVolumes is false.'
        + variables.toReplace + ' Or set it to true.'
    - expression: >-
        variables.overridden || dyn(oldObject).?status.?currentPrimary.orValue('') == ''
        || size(variables.snapshots[1]) == 0 || variables.snapshots[0] == variables.snapshots[1]
      messageExpression: >-
        'spec.bootstrap.recovery.volumeSnapshots from '
        + variables.snapshots.map(each, size(each) == 0 ? 'unset'
            : ['storage', 'walStorage'].filter(key, key in each).map(key, strings.quote(each[key].name)).join(' and ')
          ).join(' to ')
        + ' has no effect on existing data: it can only seed a new standby.'
        + ' To restore from it, create a new Cluster.'
    - expression: >-
        variables.overridden || dyn(oldObject).?status.?currentPrimary.orValue('') == ''
        || !variables.specs[0].?bootstrap.?recovery.hasValue() || size(variables.newSources) == 0
      messageExpression: >-
        variables.newSources.map(row, 'spec.bootstrap.recovery.%s from %s to %s'.format([
          row[0], row[1] == '' ? 'unset' : strings.quote(row[1]), strings.quote(row[2])])).join(', ')
        + ' has no effect on existing data: it only changes which store and credentials the Cluster keeps in use.'
        + ' To restore from it, create a new Cluster.'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: cnpg-unstick-cnpg-warn
  labels:
    app.kubernetes.io/name: cnpg-unstick
    app.kubernetes.io/component: no-effect
spec:
  policyName: cnpg-unstick-cnpg-warn
  validationActions: [Warn]
