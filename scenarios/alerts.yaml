- about: SearchAlertsTool over two alerts that are stored by hand
  steps:
    - request:
        method: PUT
        uri: /.opendistro-alerting-alert-history-scenario
        body:
          settings: {number_of_replicas: 0}
          mappings:
            properties:
              monitor_id: {type: keyword}
              state: {type: keyword}
              severity: {type: keyword}
              start_time: {type: date}
              end_time: {type: date}
    - request:
        method: POST
        uri: /.opendistro-alerting-alert-history-scenario/_bulk?refresh=true
        body: |
          {"index":{"_id":"s1"}}
          {"monitor_id":"scenario-1","monitor_name":"scenario disk a/b","trigger_id":"t","trigger_name":"full","state":"ACTIVE","severity":"1","start_time":1750000000000}
          {"index":{"_id":"s2"}}
          {"monitor_id":"scenario-2","monitor_name":"scenario cpu","trigger_id":"t","trigger_name":"hot","state":"COMPLETED","severity":"3","start_time":1740000000000,"end_time":1740000060000}
      includes: {errors: false}
    - request:
        method: POST
        uri: /_plugins/_ml/agents/_register
        body: {name: alerts, type: flow, tools: [{type: SearchAlertsTool, parameters: {alertIds: [s1, s2], size: 0}}]}
      save: {agent: agent_id}
    - request: {method: POST, uri: &run "/_plugins/_ml/agents/{{agent}}/_execute", body: {parameters: {question: Any alerts?}}}
      reply: {inference_results: [{output: [{name: response, result: "Alerts=[]TotalAlerts=2"}]}]}
    - request: {method: POST, uri: *run, body: {parameters: {alertState: ACTIVE, severityLevel: 1, searchString: disk}}}
      reply: &one {inference_results: [{output: [{name: response, result: "Alerts=[]TotalAlerts=1"}]}]}
    - request: {method: POST, uri: *run, body: {parameters: {monitorId: scenario-2, size: 1}}}
      includes: {inference_results: [{output: [{result: "Alerts=[Alert(id=s2, {{*}}, associatedAlertIds=[])]TotalAlerts=1"}]}]}
      differs: alert-fields
    - {request: {method: POST, uri: *run, body: {parameters: {monitorId: scenario cpu}}}, reply: *one, differs: alert-filters}
    - {request: {method: POST, uri: *run, body: {parameters: {searchString: a/b}}}, reply: *one, differs: alert-filters}
    - {request: {method: POST, uri: *run, body: {parameters: {startTime: now-1h}}}, reply: *one, differs: alert-filters}
    - {request: {method: POST, uri: *run, body: {parameters: {alertState: active}}}, reply: *one, differs: lenient-values}
    - request: {method: POST, uri: *run, body: {parameters: {format: json}}}
      includes: {inference_results: [{output: [{result: '{"total":2,"alerts":[]}'}]}]}
      differs: json-format
    - request: {method: POST, uri: *run, body: {parameters: {size: many}}}
      status: 400
      includes: {error: {details: "Invalid value [many] for parameter [size]{{*}}"}}
      differs: bad-values
    - request: {method: POST, uri: /.opendistro-alerting-alert-history-scenario/_close}
    - request: {method: POST, uri: *run, body: {parameters: {}}}
      status: 503
      includes: {error: {type: IndexClosedException}}
      differs: incomplete-is-an-error
    - request: {method: DELETE, uri: /.opendistro-alerting-alert-history-scenario}
    - request: {method: DELETE, uri: "/_plugins/_ml/agents/{{agent}}"}

- about: SearchAnomalyResultsTool over results that are stored by hand
  steps:
    - request:
        method: PUT
        uri: /.opendistro-anomaly-results-history-scenario
        body: &results
          settings: {number_of_replicas: 0}
          mappings:
            properties:
              detector_id: {type: keyword}
              anomaly_grade: {type: double}
              data_start_time: {type: date}
    - request: {method: PUT, uri: /opensearch-ad-plugin-result-scenario, body: *results}
    - request:
        method: POST
        uri: /_bulk?refresh=true
        body: |
          {"index":{"_index":".opendistro-anomaly-results-history-scenario"}}
          {"detector_id":"s1","anomaly_grade":0.5,"confidence":0.9,"data_start_time":1750000000000}
          {"index":{"_index":".opendistro-anomaly-results-history-scenario"}}
          {"detector_id":"s1","anomaly_grade":1.0,"confidence":0.0001,"data_start_time":1750000060000}
          {"index":{"_index":"opensearch-ad-plugin-result-scenario"}}
          {"detector_id":"s2","anomaly_grade":0.7,"confidence":0.9,"data_start_time":1750000060000}
      includes: {errors: false}
    - request:
        method: POST
        uri: &tool /_plugins/_ml/tools/_execute/SearchAnomalyResultsTool
        body: {parameters: {detectorId: s1, sortOrder: desc, size: 1}}
      reply: &newest
        inference_results: [{output: [{name: response, result: "AnomalyResults=[{detectorId=s1,grade=1.0,confidence=1.0E-4}]TotalAnomalyResults=2"}]}]
    - {request: {method: POST, uri: *tool, body: {parameters: {detectorId: s1, size: 1}}}, reply: *newest, differs: anomaly-order}
    - request: {method: POST, uri: *tool, body: {parameters: {detectorId: s1, dataStartTime: 1750000060000}}}
      includes: &single {inference_results: [{output: [{result: "{{*}}TotalAnomalyResults=1"}]}]}
      differs: anomaly-bounds
    - request: {method: POST, uri: *tool, body: {parameters: {detectorId: s1, anomalyGradeThreshold: 1}}}
      includes: *single
      differs: anomaly-bounds
    - {request: {method: POST, uri: *tool, body: {parameters: {detectorId: s2}}}, includes: *single, differs: custom-result-indexes}
    - request: {method: DELETE, uri: "/.opendistro-anomaly-results-history-scenario,opensearch-ad-plugin-result-scenario"}
