# Where masthand departs from the recordings of ML Commons 3.5.0, and what it answers there.
fresh-cluster:
  - {at: "0.0 0.1 0.2 0.3 0.8", differs: empty-store, status: 404}
  - {at: "0.4 0.6 0.9", differs: empty-store, status: 200, includes: {hits: {total: {value: 0}, hits: []}}}
  - {at: "0.10 0.11", needs: &models "models, connectors or LLM agents"}
  - {at: "0.12", differs: stats, includes: {ml_model_count: 0, nodes: "{{*}}"}}
agents:
  - {at: "1.0 8.19", differs: checked-at-registration, status: 400, includes: &unknown {error: {reason: "Tool not found: NoSuchTool{{*}}"}}}
  - {at: "2.1", differs: number-spelling, includes: {parameters: {huge: "123456789012345678901234567890", f2: "1000.0", object: '{"zebra":1,"apple":{"b":2.5,"a":null},{{*}}'}}}
  - {at: "3.20 3.21", differs: lenient-values, status: 200}
  - {at: "3.19 3.22 6.9 7.15 8.6 8.7", differs: bad-values, status: 400}
  - {at: "3.13", differs: error-messages, includes: {error: {type: illegal_argument_exception, reason: "[memory] needs a [type]{{*}}"}}}
  - {at: "3.25", differs: error-messages, includes: {error: {type: status_exception, reason: "The remote agentic memory{{*}}"}}}
  - {at: "3.26 3.27 8.8 8.16", needs: *models}
  - {at: "6.8 6.10", differs: memory-type, status: 200, includes: {result: updated}}
  - {at: "6.11", differs: memory-type, includes: {name: agent, memory: {type: conversation_index}}}
  - {at: "6.12", differs: memory-type, includes: {result: deleted, _version: 4}}
  - {at: "7.10", differs: stored-search, status: 400, includes: {error: {reason: "[aggs] is not supported{{*}}"}}}
  - {at: "10", needs: ML Commons' cluster settings}
alert-and-anomaly-tools:
  - {at: "0 2", needs: "the real plugins, to run monitors and detectors"}
  - {at: "1.5", differs: lenient-values, result: &a1 "Alerts=[Alert(id=a1, {{*}}TotalAlerts=1"}
  - {at: "1.9", differs: lenient-values, status: 200, result: &a2 "Alerts=[Alert(id=a2, {{*}}TotalAlerts=1"}
  - {at: "1.10", differs: alert-filters, result: *a1}
  - {at: "1.15", differs: alert-filters, status: 200, result: *a2}
  - {at: "1.17 1.18 1.19 3.12 3.14", differs: bad-values, status: 400, includes: &invalid {error: {details: "Invalid value [{{*}}"}}}
  - {at: "1.20", differs: number-spelling, result: "Alerts=[]TotalAlerts=1"}
  - {at: "3.3", differs: anomaly-order, result: &all "AnomalyResults=[{detectorId=d2,grade=0.75,{{*}}TotalAnomalyResults=3"}
  - {at: "3.5 3.6", differs: anomaly-order, result: &two "AnomalyResults=[{detectorId=d2,grade=0.75,{{*}}TotalAnomalyResults=2"}
  - {at: "3.8", differs: anomaly-bounds, result: *two}
  - {at: "3.9", differs: anomaly-bounds, result: *all}
  - {at: "3.10", differs: anomaly-bounds, result: "AnomalyResults=[]TotalAnomalyResults=0"}
  - {at: "3.13", differs: number-spelling, status: 200, result: "AnomalyResults=[{detectorId=d2,grade=0.75,confidence=1}]TotalAnomalyResults=3"}
async-and-tasks:
  - {at: "0.3", differs: stored-search, includes: {hits: {hits: [{_id: "{{task}}", _source: {state: COMPLETED}}]}}}
  - {at: "0.4 0.5", differs: cancel, includes: {error: {reason: "The task cannot be cancelled{{*}}"}}}
  - {at: "1.2", differs: error-messages, includes: {state: FAILED, response: {error_message: "no such index [rec-missing]{{*}}"}}}
  - {at: "3.0 3.1", differs: stats, includes: {nodes: "{{*}}"}}
flow:
  - {at: "1.4", differs: type-prefix, includes: {inference_results: [{output: [&typed {result: "{{*}}: by type"}, *typed, {result: "{{*}}: config"}, *typed]}]}}
  - {at: "2.4", differs: placeholders, result: "Wrote to scratchpad: from the agent"}
  - {at: "4.7", differs: number-spelling, result: '{{*}}: {"k":{"n":2,"s":"<é>"}}'}
  - {at: "5.5", differs: values-stay-text, result: "{{*}}: [${parameters.c}] {{*}}"}
  - {at: "5.6", differs: values-stay-text, result: "{{*}}: [${parameters.a}] {{*}}"}
  - {at: "5.7", differs: values-stay-text, result: '{{*}}: [say "hi"] {{*}}'}
  - {at: "6.3", differs: number-spelling, result: "{{*}}: 5"}
  - {at: "6.4", differs: number-spelling, result: "{{*}}: 1700000000000"}
  - {at: "6.5", differs: number-spelling, result: '{{*}}: {"n":5,"l":[1,2.5]}'}
  - {at: "7.12", differs: values-stay-text, status: 200, result: '{{*}}"title":"Dune"{{*}}'}
  - {at: "8.8", differs: lenient-values, status: 200, result: "{{*}}: B"}
  - {at: "11.4", differs: checked-at-registration, status: 400, includes: *unknown}
  - {at: "11.7", differs: error-messages, includes: {error: {type: NamedObjectNotFoundException, details: "{{*}}unknown field [nope]{{*}}"}}}
  - {at: "12.15", differs: processors, status: 200, result: "[]"}
  - {at: "12.24", differs: bad-values, status: 400}
  - {at: "12.27", differs: processors, result: "Wrote to scratchpad: ac"}
memory:
  - {at: "0.11 3.8", differs: error-messages}
  - {at: "1.15", differs: lenient-values, status: 200}
  - {at: "1.18", differs: error-messages, includes: {error: {reason: "Message [nope] not found"}}}
  - {at: "2.8", differs: history-heading, includes: {inference_results: [{output: ["{{*}}", {result: "{{m3}}"}, {result: "{{*}}:\nHuman:first question\n{{*}}\nHuman:second question\n{{*}}"}]}]}}
  - {at: "2.9", differs: history-heading, includes: {messages: [{input: first question}, {input: second question}, {input: third question}]}}
  - {at: "3.6", differs: error-messages, includes: {messages: [{input: one, response: "{{*}}: c"}, {input: fails, response: "Agent execution failed: Parameter{{*}}"}]}}
  - {at: "3.10 3.11", differs: bad-values, status: 400, includes: {error: {details: "{{*}}[question]{{*}}"}}}
  - {at: "4.2", differs: memory-without-app-type, includes: {inference_results: [{output: [{name: memory_id}, "{{*}}", {name: a}, {name: b}]}]}}
  - {at: "4.9", differs: memory-without-app-type, includes: {messages: [{response: "{{*}}: B"}, {additional_info: {a.output: "{{*}}: A", b.output: "{{*}}: B"}}, {input: one-tool flow, additional_info: null}]}}
  - {at: "4.11", differs: memory-type, status: 200}
specification:
  - {at: "0.2", differs: more-tools, status: 200, result: "0"}
  - {at: "1.2", differs: more-tools, includes: {error: {details: "{{*}}no node answered{{*}}"}}}
  - {at: "2.2", differs: memory-type, status: 200, result: "Alerts=[]TotalAlerts=0"}
  - {at: "3.2", differs: memory-type, status: 200, result: "AnomalyResults=[]TotalAnomalyResults=0"}
tools:
  - {at: "0.0", differs: tool-listing}
  - {at: "0.1 0.2", differs: tool-listing, includes: {version: undefined, attributes: {strict: false}}}
  - {at: "0.5 0.6", differs: more-tools, status: 200}
  - {at: "1.3", differs: index-list, status: 200}
  - {at: "1.7", differs: error-messages, includes: {error: {details: "{{*}}[agent_id] is required."}}}
  - {at: "1.8 1.9", needs: *models}
  - {at: "1.11 1.12 8 9", needs: the log analysis tools}
  - {at: "2.7 2.13", differs: index-list, result: "{{*}}\n1,green,close,rec-closed,{{*}},null,null\n2,green,open,rec-empty,{{*}}\n3,green,open,rec-shop,{{*}}"}
  - {at: "2.12", differs: lenient-values, status: 200, result: "{{*}}\n1,green,open,rec-shop,{{*}}"}
  - {at: "4.5 4.14", differs: lenient-values, status: 200, result: '{"_index":"rec-shop",{{*}}'}
  - {at: "4.6", differs: search-output, result: "{{*}}\"_id\":\"3\",\"_score\":null}\n"}
  - {at: "4.8", differs: search-output, result: '{{*}}"highlight":{{*}}"fields":{"price":[7.5]}{{*}}'}
  - {at: "4.10", differs: search-output, result: "{\"total\":3,\"aggregations\":{\"low\":{\"value\":4.0}}}\n"}
  - {at: "4.16 6.4", differs: bad-values, status: 400, includes: *invalid}
  - {at: "4.20 4.21 6.10", differs: error-messages, includes: {error: {type: IllegalArgumentException, details: "Parameter [{{*}}] is required{{*}}"}}}
  - {at: "5.6", differs: nested-scopes, includes: {inference_results: [{output: [{result: '{{*}}[{"name":"a",{{*}}'}, {name: end}]}]}}
models-and-llm-agents:
  - {at: "*", needs: *models}
mcp:
  - {at: "*", needs: an MCP server}
