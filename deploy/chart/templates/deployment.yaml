{{- $sqlite := eq .Values.store "sqlite" }}
{{- $scheme := empty .Values.tlsSecret | ternary "HTTP" "HTTPS" }}
{{- $repository := required "Set image.repository to where you pushed the image." .Values.image.repository }}
{{- $tag := required "Set image.tag, or use the packaged chart." (.Values.image.tag | default .Chart.AppVersion) }}
{{- if and $sqlite (gt (int .Values.replicas) 1) }}
{{- fail "Replicas cannot share SQLite. Set store to the URLs of an OpenSearch cluster." }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "masthand.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    # A second server on the same SQLite folder is refused, so there the old pod has to end first.
    type: {{ $sqlite | ternary "Recreate" "RollingUpdate" }}
  selector:
    matchLabels:
      {{- include "masthand.labels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "masthand.labels" . | nindent 8 }}
      annotations:
        # Most settings take a restart, which a change of this sum causes.
        checksum/settings: {{ sha256sum .Values.settings | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      {{- with .Values.serviceAccountName }}
      serviceAccountName: {{ quote . }}
      {{- end }}
      automountServiceAccountToken: false
      # Kubernetes would name variables after this Service, and masthand reads those with its prefix.
      enableServiceLinks: false
      # The server waits up to 30 seconds for running requests.
      terminationGracePeriodSeconds: 40
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: masthand
          image: "{{ $repository }}:{{ $tag }}"
          # These are variables, not flags, so that a command run with `kubectl exec` has them too.
          env:
            - name: MASTHAND_CONFIG
              value: /settings/masthand.toml
            - name: MASTHAND_CLUSTER
              value: {{ required "Set cluster to OpenSearch's URL." .Values.cluster | quote }}
            - name: MASTHAND_STORE
              value: {{ .Values.store | quote }}
            {{- if .Values.tlsSecret }}
            - name: MASTHAND_TLS_CERT
              value: /tls/tls.crt
            - name: MASTHAND_TLS_KEY
              value: /tls/tls.key
            {{- end }}
          ports:
            - {name: api, containerPort: 9292}
          livenessProbe:
            httpGet: {path: /_masthand/health, port: api, scheme: {{ $scheme }}}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /_masthand/ready, port: api, scheme: {{ $scheme }}}
            timeoutSeconds: 5
          resources: {{ toJson .Values.resources }}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
            - {name: settings, mountPath: /settings, readOnly: true}
            {{- if .Values.existingSecret }}
            - {name: secrets, mountPath: /secrets, readOnly: true}
            {{- end }}
            {{- if .Values.tlsSecret }}
            - {name: tls, mountPath: /tls, readOnly: true}
            {{- end }}
      volumes:
        - name: data
          {{- if $sqlite }}
          persistentVolumeClaim:
            claimName: {{ .Values.data.existingClaim | default (include "masthand.name" .) | quote }}
          {{- else }}
          emptyDir: {}
          {{- end }}
        - name: tmp
          emptyDir: {}
        - name: settings
          configMap: {name: {{ include "masthand.name" . }}}
        {{- with .Values.existingSecret }}
        - name: secrets
          secret: {secretName: {{ quote . }}}
        {{- end }}
        {{- with .Values.tlsSecret }}
        - name: tls
          secret: {secretName: {{ quote . }}}
        {{- end }}
