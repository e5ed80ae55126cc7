image:
  # This is required. No registry has masthand, so push the image to one of your own.
  repository: ""
  # The default is the packaged chart's version.
  tag: ""
  pullSecrets: []

# This is required: the cluster's URL, or several of its nodes with commas.
cluster: ""

# The store is sqlite, on a volume, or the URLs of an OpenSearch cluster, which several replicas can share.
store: sqlite
replicas: 1

# The volume is only for sqlite, and stays when the release is uninstalled.
data:
  size: 5Gi
  storageClass: ""
  existingClaim: ""

# This is the text of the settings file. An [account] needs [[api_keys]], because a pod does not listen on loopback.
settings: ""

# Each key of this Secret becomes a file, which the settings name as { file = "/secrets/KEY" }.
existingSecret: ""

# With this Secret of the type kubernetes.io/tls, masthand serves HTTPS.
tlsSecret: ""

# The limit leaves room above max_memory, which is 1GB unless the settings change it.
resources:
  requests:
    cpu: 100m
    memory: 128Mi
  limits:
    memory: 1536Mi

serviceAccountName: ""
podAnnotations: {}
nodeSelector: {}
tolerations: []
