apiVersion: v2
name: masthand
description: Agents that answer operators' questions about an OpenSearch cluster
# deploy/build sets the chart's version and the image's tag to the crate's version.
version: 0.0.0
