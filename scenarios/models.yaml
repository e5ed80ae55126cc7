- about: A remote model, by itself and behind a conversational agent
  steps:
    - request:
        method: PUT
        uri: &settings /_cluster/settings
        body: {transient: {plugins.ml_commons.trusted_connector_endpoints_regex: ["^{{mock}}/.*$"], plugins.ml_commons.connector.private_ip_enabled: true}}
    - request:
        method: POST
        uri: /_plugins/_ml/connectors/_create
        body:
          name: scripted
          version: 1
          protocol: http
          credential: {key: stand-in}
          client_config: {max_retry_times: 0}
          actions:
            - action_type: predict
              method: POST
              url: "{{mock}}/chat"
              request_body: '{"messages": [{"role": "user", "content": "${parameters.prompt}"}${parameters._interactions:-}]${parameters.tool_configs:-}}'
      save: {connector: connector_id}
    - request: {method: GET, uri: &connector "/_plugins/_ml/connectors/{{connector}}"}
      includes: {credential: null, client_config: {read_timeout: 30}}
      differs: connector-defaults
    - request: {method: POST, uri: /_plugins/_ml/model_groups/_register, body: {name: scenario}}
      save: {group: model_group_id}
    - request: {method: POST, uri: /_plugins/_ml/models/_register, body: {name: scripted, function_name: remote, connector_id: "{{connector}}", model_group_id: "{{group}}"}}
      save: {model: model_id}
    - request: {method: POST, uri: &predict "/_plugins/_ml/models/{{model}}/_predict", body: {parameters: {prompt: 'say "hi"'}}}
      mock: [{received: {body: {messages: [{role: user, content: 'say "hi"'}]}}, status: 200, sent: {said: hi}}]
      reply: {inference_results: [{output: [{name: response, dataAsMap: {said: hi}}], status_code: 200}]}
    - request: {method: POST, uri: *predict, body: {parameters: {prompt: {level: error}}}}
      mock: [{received: {body: {messages: [{role: user, content: '{"level":"error"}'}]}}, status: 200, sent: {said: ok}}]
      includes: {inference_results: [{output: [{dataAsMap: {said: ok}}]}]}
      differs: escaped-once
    - request: {method: POST, uri: *predict, body: {parameters: {prompt: again}}}
      mock: [{status: 200, sent: only words}]
      includes: {inference_results: [{output: [{dataAsMap: {response: only words}}]}]}
      differs: lenient-replies
    - request:
        method: POST
        uri: /_plugins/_ml/agents/_register
        body: &agent
          name: chat
          type: conversational
          llm: {model_id: "{{model}}", parameters: {prompt: "${parameters.question}"}}
          parameters: {_llm_interface: openai/v1/chat/completions}
          tools: [{type: WriteToScratchPadTool, name: note, include_output_in_agent_response: true, config: {notes: fixed}}]
      save: {agent: agent_id}
    - request: {method: POST, uri: &run "/_plugins/_ml/agents/{{agent}}/_execute", body: &ask {parameters: {question: Go}}}
      mock: [&done {status: 200, sent: {choices: [{finish_reason: stop, message: {role: assistant, content: Done.}}]}}]
      includes: {inference_results: [{output: [{result: Done., dataAsMap: {response: Done.}}]}]}
      differs: result-and-map
    - request: {method: POST, uri: *run, body: *ask}
      mock:
        - &twice
          status: 200
          sent:
            choices:
              - finish_reason: tool_calls
                message:
                  role: assistant
                  tool_calls:
                    - {id: a, type: function, function: &call {name: note, arguments: '{"notes": "mine"}'}}
                    - {id: b, type: function, function: *call}
        - *done
      includes: {inference_results: [{output: [{dataAsMap: {additional_info: {note.output: ["{{*}}: fixed", "{{*}}: fixed"]}}}]}]}
      differs: every-call-answered
    - request: {method: POST, uri: *run, body: {parameters: {question: Go, max_iteration: 1}}}
      mock: [*twice]
      includes: {inference_results: [{output: [{dataAsMap: {response: "Agent reached maximum iterations (1){{*}}: fixed"}}]}]}
      differs: iteration-limit
    - request: {method: PUT, uri: *settings, body: {transient: {plugins.ml_commons.connector.private_ip_enabled: false}}}
    - request: {method: POST, uri: *predict, body: {parameters: {prompt: again}}}
      status: 400
      includes: {error: {reason: "{{*}}private ip address{{*}}"}}
      differs: model-deployment
    - request: {method: POST, uri: /_plugins/_ml/connectors/_create, body: {name: lender, version: 1, protocol: mcp_streamable_http, url: "{{mock}}/"}}
      save: {lender: connector_id}
    - request: {method: GET, uri: "/_plugins/_ml/connectors/{{lender}}/tools"}
      status: 400
      includes: {error: {reason: "{{*}}private ip address{{*}}"}}
      differs: mcp-addresses
    - request: {method: DELETE, uri: "/_plugins/_ml/connectors/{{lender}}"}
    - request: {method: DELETE, uri: "/_plugins/_ml/agents/{{agent}}"}
    - request: {method: POST, uri: "/_plugins/_ml/models/{{model}}/_undeploy"}
    - request: {method: DELETE, uri: "/_plugins/_ml/models/{{model}}"}
    - request: {method: DELETE, uri: "/_plugins/_ml/model_groups/{{group}}"}
    - request: {method: DELETE, uri: *connector}
    - request:
        method: PUT
        uri: *settings
        body: {transient: {plugins.ml_commons.trusted_connector_endpoints_regex: null, plugins.ml_commons.connector.private_ip_enabled: null}}

- about: Tools that are registered for MCP
  steps:
    - request: {method: POST, uri: &mcp /_plugins/_ml/mcp, body: {jsonrpc: "2.0", id: 1, method: ping}}
      reply: {jsonrpc: "2.0", id: 1, result: {}}
      differs: features-on
    - request: {method: PUT, uri: *settings, body: {transient: {plugins.ml_commons.mcp_server_enabled: true}}}
    - request: {method: POST, uri: *mcp, body: {jsonrpc: "2.0", id: 1, method: resources/list}}
      includes: {result: {resources: []}}
    - request: {method: POST, uri: /_plugins/_ml/mcp/tools/_register, body: {tools: [{type: IndexMappingTool, name: mapping, parameters: {index: scenario-*}}]}}
    - request: {method: POST, uri: *mcp, body: {jsonrpc: "2.0", id: 1, method: tools/call, params: {name: mapping, arguments: {}}}}
      includes: {result: {isError: false, content: [{text: "{{*}}scenario-{{*}}"}]}}
      differs: mcp-registered
    - request: {method: POST, uri: *mcp, body: {jsonrpc: "2.0", id: 1, method: tools/call, params: {name: mapping, arguments: {index: [absent]}}}}
      includes: {result: {isError: true}}
      differs: mcp-protocol
    - request: {method: POST, uri: /_plugins/_ml/mcp/tools/_remove, body: [mapping]}
    - request: {method: PUT, uri: *settings, body: {transient: {plugins.ml_commons.mcp_server_enabled: null}}}
