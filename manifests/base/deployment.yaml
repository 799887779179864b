apiVersion: apps/v1
kind: Deployment
metadata:
  name: cnpg-unstick
  namespace: cnpg-system
  labels:
    app.kubernetes.io/name: cnpg-unstick
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: cnpg-unstick
  template:
    metadata:
      labels:
        app.kubernetes.io/name: cnpg-unstick
    spec:
      serviceAccountName: cnpg-unstick
      # Service links would set CNPG_UNSTICK_* variables, which the controller reads as options.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: cnpg-unstick
      containers:
        - name: controller
          image: cnpg-unstick:0.1.0
          imagePullPolicy: IfNotPresent
          command: [cnpg-unstick]
          args: [run]
          env:
            - name: CNPG_UNSTICK_LISTEN
              value: 0.0.0.0:8080
            - name: CNPG_UNSTICK_CONDITIONS
              value: "false"
            - name: CNPG_UNSTICK_OUTAGE
              value: "false"
            - name: CNPG_UNSTICK_RESIZE
              value: "false"
            - name: CNPG_UNSTICK_REBUILD
              value: "false"
            - name: CNPG_UNSTICK_STATUS_VIA
              value: proxy
            - name: CNPG_UNSTICK_MAX_REPAIRS
              value: "3"
            - name: CNPG_UNSTICK_LOG_LEVEL
              value: info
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
            requests: {cpu: 50m, memory: 160Mi}
            limits: {memory: 320Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
