apiVersion: v1
kind: Service
metadata:
  {{- include "masthand.metadata" . | nindent 2 }}
spec:
  # People need the console most in an outage, which may take the store down too.
  publishNotReadyAddresses: true
  selector:
    {{- include "masthand.labels" . | nindent 4 }}
  ports:
    - name: api
      port: 9292
      targetPort: api
