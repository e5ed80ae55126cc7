{{- define "masthand.name" -}}
{{ contains "masthand" .Release.Name | ternary .Release.Name (print .Release.Name "-masthand") }}
{{- end }}

{{- define "masthand.labels" -}}
app.kubernetes.io/name: masthand
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "masthand.metadata" -}}
name: {{ include "masthand.name" . }}
labels:
  {{- include "masthand.labels" . | nindent 2 }}
{{- end }}
