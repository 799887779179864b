{{- define "cnpg-unstick.rules.watched" }}
- {apiGroups: [postgresql.cnpg.io], resources: [clusters], verbs: [get, list, watch]}
- {apiGroups: [postgresql.cnpg.io], resources: [backups, poolers, scheduledbackups], verbs: [list]}
- {apiGroups: [barmancloud.cnpg.io], resources: [objectstores], verbs: [get, list]}
- {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [persistentvolumeclaims, resourcequotas], verbs: [list]}
- {apiGroups: [""], resources: [events], verbs: [list, create]}
- {apiGroups: [""], resources: [namespaces], verbs: [get]}
- {apiGroups: [batch], resources: [jobs], verbs: [list]}
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list]}
{{- if eq .Values.statusVia "proxy" }}
- {apiGroups: [""], resources: [pods/proxy], verbs: [get]}
{{- else if eq .Values.statusVia "port-forward" }}
- {apiGroups: [""], resources: [pods/portforward], verbs: [get, create]}
{{- end }}
{{- if or .Values.rights.conditions .Values.rights.repair }}
- {apiGroups: [postgresql.cnpg.io], resources: [clusters/status], verbs: [patch]}
{{- end }}
{{- if .Values.rights.repair }}
- {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
- {apiGroups: [""], resources: [pods], verbs: [create, delete]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create, update]}
{{- end }}
{{- if .Values.rights.logs }}
- {apiGroups: [""], resources: [pods/log], verbs: [get]}
{{- end }}
{{- range $right := list "outage" "resize" "rebuild" }}
{{- if and (get $.Values.rights $right) (not $.Values.rights.repair) }}
  {{- fail (printf "rights.%s builds on rights.repair. Set that too." $right) }}
{{- end }}
{{- end }}
{{- if .Values.rights.outage }}
- {apiGroups: [batch], resources: [jobs], verbs: [delete]}
{{- end }}
{{- if .Values.rights.resize }}
- {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [patch]}
{{- end }}
{{- if .Values.rights.rebuild }}
{{- if not .Values.rights.logs }}
  {{- fail "rights.rebuild needs rights.logs, since only a standby's log proves that its WAL is gone. Set that too." }}
{{- end }}
- {apiGroups: [""], resources: [pods], verbs: [patch]}
{{- end }}
{{- if .Values.rights.exec }}
- {apiGroups: [""], resources: [pods/exec], verbs: [get, create]}
{{- end }}
{{- end }}

{{- define "cnpg-unstick.rules.discovery" }}
- {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
{{- if not .Values.operatorNamespace }}
- {apiGroups: [apps], resources: [deployments], verbs: [list]}
{{- end }}
{{- end }}

{{- define "cnpg-unstick.rules.clusterReads" }}
- {apiGroups: [""], resources: [nodes], verbs: [list]}
- {apiGroups: [""], resources: [persistentvolumes], verbs: [get]}
- {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], verbs: [list]}
{{- end }}

{{- define "cnpg-unstick.rules.leader" }}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [cnpg-unstick], verbs: [get, update]}
- {apiGroups: [""], resources: [namespaces], verbs: [get]}
{{- end }}

{{- define "cnpg-unstick.rules.operator" }}
- {apiGroups: [apps], resources: [deployments], verbs: [list]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [db9c8771.cnpg.io], verbs: [get]}
{{- end }}

{{- define "cnpg-unstick.rules.operatorLog" }}
- {apiGroups: [""], resources: [pods/log], verbs: [get]}
{{- end }}

{{- include "cnpg-unstick.grant" (list $ "-leader" .Release.Namespace "cnpg-unstick.rules.leader") }}
{{- range .Values.watchNamespaces }}
{{- include "cnpg-unstick.grant" (list $ "" . "cnpg-unstick.rules.watched") }}
{{- else }}
{{- include "cnpg-unstick.grant" (list $ "" "" "cnpg-unstick.rules.watched") }}
{{- include "cnpg-unstick.grant" (list $ "-discovery" "" "cnpg-unstick.rules.discovery") }}
{{- end }}
{{- with include "cnpg-unstick.operatorNamespace" . }}
{{- include "cnpg-unstick.grant" (list $ "-operator" . "cnpg-unstick.rules.operator") }}
{{- end }}
{{- if .Values.rights.operatorLog }}
{{- $namespace := .Values.operatorNamespace | default .Release.Namespace }}
{{- include "cnpg-unstick.grant" (list $ "-operator-log" $namespace "cnpg-unstick.rules.operatorLog") }}
{{- end }}
{{- if .Values.rights.clusterReads }}
{{- include "cnpg-unstick.grant" (list $ "-cluster-reads" "" "cnpg-unstick.rules.clusterReads") }}
{{- end }}
