{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "cnpg-unstick.metadata" . }}
spec:
  podSelector:
    matchLabels:
      {{- include "cnpg-unstick.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports:
        - port: http
      {{- with .Values.networkPolicy.metricsFrom }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
  egress:
    # Some providers put a host name, and not an address, in KUBERNETES_SERVICE_HOST.
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
    # No selector can name the API server, so this goes by port.
    - ports:
        {{- range .Values.networkPolicy.apiServerPorts }}
        - port: {{ . }}
        {{- end }}
    {{- if eq .Values.statusVia "direct" }}
    - to:
        - namespaceSelector: {}
          podSelector:
            matchLabels: {cnpg.io/podRole: instance}
      ports:
        - port: 8000
        - port: 9187
    {{- end }}
{{- end }}
