# Changes that CloudNativePG accepts and never carries out. What its own webhook refuses is left to it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: cnpg-unstick-cnpg-refuse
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
    # Pairs: before, and after.
    - name: method
      expression: >-
        variables.specs.map(spec,
          spec.?bootstrap.?recovery.hasValue() ? 'recovery'
          : spec.?bootstrap.?pg_basebackup.hasValue() ? 'pg_basebackup'
          : 'initdb')
    - name: options
      expression: variables.specs.map(spec, spec.?bootstrap[?variables.method[1]].orValue({}))
    # What the operator's webhook fills in, and what it drops as empty, are no change.
    - name: defaults
      expression: "dyn({'encoding': 'UTF8', 'localeCollate': 'C', 'localeCType': 'C'})"
    - name: chosen
      expression: >-
        variables.options.map(options, options.filter(key,
          !(options[key] in [dyn(''), dyn(0), dyn(false), dyn([]), dyn({})])
          && options[?key] != variables.defaults[?key]))
    # A finished restore or copy keeps its source in use, until the spec stops naming it.
    - name: retiresSource
      expression: >-
        variables.method[0] != 'initdb' && variables.method[1] == 'initdb'
        || variables.method == ['recovery', 'recovery']
           && !variables.chosen[1].exists(key, key in ['source', 'backup', 'volumeSnapshots', 'recoveryTarget'])
    # The first three drive the application's Secret. The operator goes on reading what a recovery came from:
    # the Backup for the Cluster's Role, the source for its plugin, and the snapshots to seed a new standby.
    - name: inertChanges
      expression: >-
        (variables.chosen[1] + variables.chosen[0].filter(key, !(key in variables.chosen[1]))).filter(key,
          !(key in ['database', 'owner', 'secret'])
          && !(variables.method[1] == 'recovery' && key in ['source', 'backup', 'volumeSnapshots'])
          && variables.options[0][?key] != variables.options[1][?key])
    # The operator has taken the Cluster up and has no primary yet, so a corrected bootstrap can still run.
    - name: stillCreating
      expression: has(dyn(oldObject).status) && dyn(oldObject).status.?currentPrimary.orValue('') == ''
    - name: alterSystem
      expression: variables.specs.map(spec, spec.?postgresql.?parameters.?allow_alter_system.orValue(''))
    - name: enableAlterSystem
      expression: variables.specs[1].?postgresql.?enableAlterSystem.orValue(false)
    - name: toOverride
      expression: "' To apply it anyway, annotate with cnpg-unstick.io/allow-no-effect=true.'"
  validations:
    - expression: >-
        variables.overridden || variables.stillCreating || variables.retiresSource
        || variables.method[0] == variables.method[1]
      messageExpression: >-
        'spec.bootstrap from %s to %s would have no effect: a Cluster is bootstrapped once, at creation.'
          .format([variables.method[0], variables.method[1]])
        + ' Create a new Cluster with this bootstrap.' + variables.toOverride
    - expression: >-
        variables.overridden || variables.stillCreating || variables.retiresSource
        || variables.method[0] != variables.method[1] || size(variables.inertChanges) == 0
      # A message may be neither long nor hold a line break, and SQL can be both.
      messageExpression: >-
        variables.inertChanges.map(key, 'spec.bootstrap.%s.%s from %s'.format([variables.method[1], key,
          variables.options
            .map(options, !(key in options) ? 'unset'
              : type(options[key]) == string ? strings.quote(options[key])
              : '%s'.format([options[key]]).replace('\n', ' '))
            .map(text, size(text) > 100 ? text.substring(0, 100) + '...' : text)
            .join(' to ')])).join(', ')
        + ' would have no effect: a Cluster is bootstrapped once, at creation.'
        + ' Make the change in SQL, or create a new Cluster and import the data.' + variables.toOverride
    - expression: >-
        variables.overridden || variables.alterSystem[1] in ['', string(variables.alterSystem[0])]
        || variables.alterSystem[1].trim().matches('^(?i)(on|1|t|tr|tru|true|y|ye|yes)$')
           == variables.enableAlterSystem
      messageExpression: >-
        'spec.postgresql.parameters.allow_alter_system from '
        + variables.alterSystem.map(value, value == '' ? 'unset' : strings.quote(value)).join(' to ')
        + ' would have no effect: the operator overwrites it from spec.postgresql.enableAlterSystem, which is '
        + string(variables.enableAlterSystem) + '. Set that field instead.' + variables.toOverride
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: cnpg-unstick-cnpg-refuse
  labels:
    app.kubernetes.io/name: cnpg-unstick
    app.kubernetes.io/component: no-effect
spec:
  policyName: cnpg-unstick-cnpg-refuse
  validationActions: [Deny]
