# masthand run runbooks/all-green.yaml, which exits 3 unless the cluster is green
name: All green
description: Expects a green cluster, and lists the indexes that keep it from being one.
type: flow
tools:
  - type: DynamicTool
    name: health
    include_output_in_agent_response: true
    expect: green
    parameters: {method: GET, uri: _cluster/health, response_filter: $.status}
  - type: DynamicTool
    name: indexes
    when: {value: "${parameters.health.output}", is: "regex:yellow|red"}
    parameters:
      method: GET
      uri: _cat/indices?format=json&expand_wildcards=all&h=index,health
      response_filter: "$[?(@.health != 'green')]"
