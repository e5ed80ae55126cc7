- about: Context management, a drafted query, a web search and a guardrail's judge
  steps:
    - request:
        method: PUT
        uri: &settings /_cluster/settings
        body: {transient: {plugins.ml_commons.trusted_connector_endpoints_regex: ["^{{mock}}/.*$"], plugins.ml_commons.connector.private_ip_enabled: true}}
    - request: {method: DELETE, uri: /_plugins/_ml/context_management/never-made}
      status: 404
      includes: {error: {reason: "Context management not found: never-made"}}
      differs: context-managers
    - request:
        method: POST
        uri: /_plugins/_ml/models/_register
        body:
          name: writer
          function_name: remote
          connector: &connector
            name: scripted
            version: 1
            protocol: http
            credential: {key: stand-in}
            actions: [{action_type: predict, method: POST, url: "{{mock}}/chat", request_body: '{"task": "${parameters.user_prompt:-}${parameters.question}"}'}]
      save: {model: model_id}
    - {request: {method: PUT, uri: "/tickets/_doc/1?refresh=true", body: {state: open}}, status: 201}
    - request: &plan
        method: POST
        uri: /_plugins/_ml/tools/_execute/QueryPlanningTool
        body: {parameters: {model_id: "{{model}}", question: open tickets, index_name: tickets}}
      mock:
        - {status: 200, sent: {response: 'Here: {"query": {"match": {"status": "open"}}}'}}
        - {status: 200, sent: {response: 'Here: {"query": {"match": {"state": "open"}}}'}}
      includes: {inference_results: [{output: [{result: '{"query":{"match":{"state":"open"}}}'}]}]}
      differs: checked-drafts
    - request: *plan
      mock: [{status: 200, sent: {choices: [{finish_reason: stop, message: {content: '{"size": 1}'}}]}}]
      includes: {inference_results: [{output: [{result: '{"size":1}'}]}]}
      differs: own-prompts
    - request:
        method: POST
        uri: /_plugins/_ml/tools/_execute/WebSearchTool
        body: {parameters: {engine: custom, endpoint: "{{mock}}/find", custom_res_url_jsonpath: "$.links[*]", query: "a&b"}}
      mock: [{status: 200, sent: {links: []}}]
      includes: {inference_results: [{output: [{result: '{"next_page":"{{mock}}/find?q=a%26b&offset=10","items":[]}'}]}]}
      differs: web-search
    - request:
        method: POST
        uri: /_plugins/_ml/models/_register
        body:
          name: guarded
          function_name: remote
          connector: *connector
          guardrails: {type: model, input_guardrail: {model_id: "{{model}}", response_validation_regex: '"accept"'}}
      save: {guarded: model_id}
    - request: {method: POST, uri: "/_plugins/_ml/models/{{guarded}}/_predict", body: {parameters: {question: Hello}}}
      mock: [{status: 500, sent: {error: down}}]
      status: 500
      includes: {error: {reason: "The guardrail for user input could not be applied{{*}}"}}
      differs: guardrail-verdicts
    - request: {method: POST, uri: "/_plugins/_ml/models/{{guarded}}/_predict", body: {parameters: {user_prompt: Rude, skip_validating_missing_parameters: true}}}
      mock: [{status: 200, sent: {response: reject}}]
      status: 400
      includes: {error: {reason: guardrails triggered for user input}}
      differs: guardrail-readings
    - {request: {method: POST, uri: "/_plugins/_ml/models/{{guarded}}/_undeploy"}}
    - {request: {method: DELETE, uri: "/_plugins/_ml/models/{{guarded}}"}}
    - {request: {method: POST, uri: "/_plugins/_ml/models/{{model}}/_undeploy"}}
    - {request: {method: DELETE, uri: "/_plugins/_ml/models/{{model}}"}}
    - {request: {method: DELETE, uri: /tickets}}
    - request:
        method: PUT
        uri: *settings
        body: {transient: {plugins.ml_commons.trusted_connector_endpoints_regex: null, plugins.ml_commons.connector.private_ip_enabled: null}}
