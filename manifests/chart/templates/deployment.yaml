apiVersion: apps/v1
kind: Deployment
{{ include "cnpg-unstick.metadata" . }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "cnpg-unstick.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "cnpg-unstick.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "cnpg-unstick.name" . }}
      # Service links would set CNPG_UNSTICK_* variables, which the controller reads as options.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      {{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
      {{- with get $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      containers:
        - name: controller
          {{- with .Values.image }}
          {{- if .digest }}
          image: "{{ .repository }}@{{ .digest }}"
          {{- else }}
          image: "{{ .repository }}:{{ .tag | default $.Chart.AppVersion }}"
          {{- end }}
          imagePullPolicy: {{ .pullPolicy }}
          {{- end }}
          command: [cnpg-unstick]
          args: [run]
          env:
            - name: CNPG_UNSTICK_LISTEN
              value: 0.0.0.0:8080
            - name: CNPG_UNSTICK_CONDITIONS
              value: {{ .Values.rights.conditions | quote }}
            - name: CNPG_UNSTICK_OUTAGE
              value: {{ .Values.rights.outage | default false | quote }}
            - name: CNPG_UNSTICK_RESIZE
              value: {{ .Values.rights.resize | default false | quote }}
            - name: CNPG_UNSTICK_REBUILD
              value: {{ .Values.rights.rebuild | default false | quote }}
            - name: CNPG_UNSTICK_STATUS_VIA
              value: {{ .Values.statusVia }}
            - name: CNPG_UNSTICK_MAX_REPAIRS
              value: {{ .Values.maxRepairs | quote }}
            - name: CNPG_UNSTICK_LOG_LEVEL
              value: {{ .Values.logLevel }}
            {{- with .Values.watchNamespaces }}
            - name: CNPG_UNSTICK_NAMESPACE
              value: {{ join " " . | quote }}
            {{- end }}
            {{- with include "cnpg-unstick.operatorNamespace" . }}
            - name: CNPG_UNSTICK_OPERATOR_NAMESPACE
              value: {{ quote . }}
            {{- end }}
            {{- if .Values.rights.logs }}
            - name: CNPG_UNSTICK_INSTANCE_LOGS
              value: "true"
            {{- end }}
            {{- if .Values.readOnly }}
            - name: CNPG_UNSTICK_READ_ONLY
              value: "true"
            {{- end }}
          ports:
            - name: http
              containerPort: 8080
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
