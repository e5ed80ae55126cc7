apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "masthand.metadata" . | nindent 2 }}
data:
  masthand.toml: {{ .Values.settings | quote }}
