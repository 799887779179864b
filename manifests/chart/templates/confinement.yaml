{{- if .Values.confinement }}
{{- if semverCompare "<1.30.0-0" .Capabilities.KubeVersion.Version }}
  {{- fail "The admission policies that confine cnpg-unstick need Kubernetes 1.30. To go without, set confinement=false." }}
{{- end }}
{{- $rights := .Values.rights }}
{{- $wanted := dict "observe" true "repair" $rights.repair "outage" $rights.outage "resize" $rights.resize "rebuild" $rights.rebuild "exec" $rights.exec "port-forward" (eq .Values.statusVia "port-forward") }}
{{- $switches := dict "mayReport" $rights.conditions "maySwitchOver" $rights.repair "mayEndOutage" ($rights.outage | default false) }}

{{- range $right, $granted := $wanted }}
{{- if $granted }}
{{- $text := $.Files.Get (printf "files/confinement-%s.yaml" $right) }}
{{- $text = replace "system:serviceaccount:cnpg-system:cnpg-unstick" (include "cnpg-unstick.user" $) $text }}
{{- range splitList "\n---\n" $text }}
  {{- $object := fromYaml . }}
  {{- $name := print (include "cnpg-unstick.name" $) (trimPrefix "cnpg-unstick" $object.metadata.name) }}
  {{- $_ := set $object.metadata "name" $name }}
  {{- $_ = merge $object.metadata.labels (include "cnpg-unstick.labels" $ | fromYaml) }}
  {{- if $object.spec.policyName }}
    {{- $_ = set $object.spec "policyName" $name }}
  {{- end }}
  {{- range $object.spec.variables }}
    {{- if hasKey $switches .name }}
      {{- $_ = set . "expression" (get $switches .name | toString) }}
    {{- end }}
  {{- end }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
