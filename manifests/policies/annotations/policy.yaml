# The rules of cnpg_unstick.model.policy, in CEL. A test holds the two together.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: cnpg-unstick-annotations
  labels:
    app.kubernetes.io/name: cnpg-unstick
    app.kubernetes.io/component: no-effect
spec:
  # A fault in a rule must never stand between an owner and their database.
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - {apiGroups: [postgresql.cnpg.io], apiVersions: [v1], resources: [clusters], operations: [CREATE, UPDATE]}
      - {apiGroups: [acid.zalan.do], apiVersions: [v1], resources: [postgresqls], operations: [CREATE, UPDATE]}
      - {apiGroups: [""], apiVersions: [v1], resources: [namespaces], operations: [CREATE, UPDATE]}
  variables:
    # The object's own annotation comes first, and its Namespace's is the default.
    - name: overridden
      expression: >-
        ([dyn(object), dyn(namespaceObject)].filter(owner, owner != null)
          .map(owner, owner.metadata.?annotations.orValue({}))
          .map(all, all.filter(key, key.lowerAscii() == 'cnpg-unstick.io/allow-no-effect').map(key, all[key]))
          .filter(found, size(found) > 0) + [['false']])[0][0].trim().lowerAscii() == 'true'
    - name: before
      expression: "oldObject == null ? {} : dyn(oldObject).metadata.?annotations.orValue({})"
    - name: after
      expression: dyn(object).metadata.?annotations.orValue({})
    # Only what this request sets, so that an old mistake holds up nothing else.
    - name: written
      expression: >-
        variables.after
          .filter(key, key.lowerAscii().startsWith('cnpg-unstick.io/') && variables.before[?key] != variables.after[?key])
          .map(key, {
            'key': string(key),
            'name': key.lowerAscii().split('/')[1],
            'value': variables.after[key].trim().lowerAscii()})
    - name: waivable
      expression: >-
        ['commits-continue', 'configuration-loads', 'handback-safe', 'no-backup-running', 'no-drain',
         'no-logical-slots', 'replacement-admitted', 'replacement-can-start', 'spec-understood']
    - name: allowed
      expression: >-
        {'repair': 'none, or any of replicas, switchover, outage, supervised, resize, rebuild, with commas',
         'method': 'evict, restart',
         'pause': 'false, true, an RFC 3339 time',
         'window': 'always, or such as Sat,Sun 22:00-04:00 Europe/Berlin',
         'max-lag': 'a size such as 16Mi',
         'stall-after': 'a duration such as 5m',
         'waive': variables.waivable.join(', '),
         'ignore': 'reasons of risks, with commas',
         'retry': 'any text',
         'allow-no-effect': 'false, true'}
    - name: scope
      expression: "'(replicas|switchover|outage|supervised|resize|rebuild)'"
    - name: number
      expression: "'[0-9]{1,20}([.][0-9]{1,9})?'"
    - name: days
      expression: "'(mon|tue|wed|thu|fri|sat|sun)(-(mon|tue|wed|thu|fri|sat|sun))?'"
    - name: clock
      expression: "'([01]?[0-9]|2[0-3]):[0-5][0-9]'"
    - name: date
      expression: >-
        '([0-9]{4}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)'
        + '|([0-9]{2}(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)-02-29)'
    - name: patterns
      expression: >-
        {'repair': 'none|off|false|' + variables.scope + r'(\s*,\s*' + variables.scope + ')*',
         'method': 'evict|restart',
         'pause': 'false|true|' + variables.date + '[t ]([01][0-9]|2[0-3])(:[0-5][0-9]){2}([.][0-9]+)?'
           + '(z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])',
         'window': 'always|(' + variables.days + '( *, *' + variables.days + ')* +)?'
           + variables.clock + '-(' + variables.clock + '|24:00)( +[a-z][a-z0-9_+/-]*)?',
         'max-lag': variables.number + '([kmgt]i?)?',
         'stall-after': '(' + variables.number + '(ms|s|m|h)){1,4}',
         'ignore': r'[a-z,\s]*',
         'allow-no-effect': 'false|true'}
    - name: unknown
      expression: variables.written.filter(each, !(each.name in variables.allowed))
    - name: invalid
      expression: >-
        variables.written.filter(each,
          each.name in variables.patterns && !each.value.matches('^(' + variables.patterns[each.name] + ')$')
          || each.name == 'waive' && each.value.split(',').exists(guard, !(guard.trim() in variables.waivable + ['']))
          || each.name == 'stall-after' && !each.value.matches('[1-9]')
          || each.name == 'window' && each.value.findAll('[0-9]{1,2}:[0-9]{2}-[0-9]{1,2}:[0-9]{2}').exists(span,
               int(span.split('-')[0].replace(':', '')) == int(span.split('-')[1].replace(':', ''))))
    # One key in two spellings, with two values.
    - name: contradicting
      expression: >-
        variables.after.filter(key, variables.written.exists(each, each.key.lowerAscii() == key.lowerAscii())
          && variables.after[?key.lowerAscii()].orValue(variables.after[key]) != variables.after[key])
  validations:
    - expression: variables.overridden || size(variables.unknown) == 0
      messageExpression: >-
        'annotation ' + variables.unknown[0].key + ' is unknown, and would stop all repair. Allowed: '
        + 'repair, method, pause, window, max-lag, stall-after, waive, ignore, retry, allow-no-effect.'
    - expression: variables.overridden || size(variables.invalid) == 0
      messageExpression: >-
        'annotation ' + variables.invalid[0].key + ' from '
        + [variables.before, variables.after]
            .map(all, all[?variables.invalid[0].key].optMap(value, strings.quote(value)).orValue('unset'))
            .map(text, size(text) > 100 ? text.substring(0, 100) + '...' : text).join(' to ')
        + ' cannot be read, and would stop all repair. Allowed: ' + variables.allowed[variables.invalid[0].name] + '.'
    - expression: variables.overridden || size(variables.contradicting) == 0
      messageExpression: >-
        'annotation ' + string(variables.contradicting[0]) + ' contradicts ' + variables.contradicting[0].lowerAscii()
        + ', and would stop all repair. Remove one of them.'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: cnpg-unstick-annotations-update
  labels:
    app.kubernetes.io/name: cnpg-unstick
    app.kubernetes.io/component: no-effect
spec:
  policyName: cnpg-unstick-annotations
  validationActions: [Deny]
  matchResources:
    resourceRules:
      - {apiGroups: ["*"], apiVersions: ["*"], resources: ["*"], operations: [UPDATE]}
---
# Creation always passes: it may be a restore from backup.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: cnpg-unstick-annotations-create
  labels:
    app.kubernetes.io/name: cnpg-unstick
    app.kubernetes.io/component: no-effect
spec:
  policyName: cnpg-unstick-annotations
  validationActions: [Warn]
  matchResources:
    resourceRules:
      - {apiGroups: ["*"], apiVersions: ["*"], resources: ["*"], operations: [CREATE]}
