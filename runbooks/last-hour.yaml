# masthand run runbooks/last-hour.yaml since=6h
name: The last hour
description: Health, alerts and anomalies, for a handover.
type: flow
parameters: {since: 1h}
tools:
  - type: DynamicTool
    name: health
    include_output_in_agent_response: true
    parameters:
      method: GET
      uri: _cluster/health
      response_filter: "$['status','number_of_nodes','unassigned_shards']"
  - type: SearchAlertsTool
    name: alerts
    include_output_in_agent_response: true
    parameters: {startTime: "${parameters.since}", sortString: start_time, sortOrder: desc, format: json}
  - type: SearchAnomalyResultsTool
    name: anomalies
    parameters: {dataStartTime: "${parameters.since}", format: json}
