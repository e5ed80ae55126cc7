# Where masthand departs from the recordings of ML Commons 3.5.0, and what it answers there.
# Each mark with `differs` has to expect something that the recorded reply, or request to the model, would fail.
# One without it only allows for what a recording cannot hold: unsaved IDs, a mock's spacing, upstream's prompts.
fresh-cluster:
  - {at: "0.0", differs: empty-store, includes: {error: {reason: "Failed to find agent{{*}}"}}}
  - {at: "0.1", differs: empty-store, includes: {error: {reason: "Fail to find ml agent"}}}
  - {at: "0.2", differs: empty-store, status: 404, includes: {error: {reason: "Failed to get agent with ID a1"}}}
  - {at: "0.3", differs: empty-store, includes: {error: {details: "Failed to find agent{{*}}"}}}
  - {at: "0.8", differs: empty-store, includes: {error: {reason: "Memory [m1] not found"}}}
  - {at: "0.4 0.6 0.9 0.10 0.11", differs: empty-store, status: 200, includes: {_shards: {total: 1}, hits: {total: {value: 0}, hits: []}}}
  - {at: "0.12", differs: stats, includes: {ml_model_count: 0, nodes: {"{{*}}": {ml_request_count: 1, ml_failure_count: 1}}}}
agents:
  - {at: "1.0 8.19", differs: checked-at-registration, status: 400, includes: &unknown {error: {reason: "Tool not found: NoSuchTool{{*}}"}}}
  - {at: "2.1", differs: number-spelling, includes: {parameters: {huge: "123456789012345678901234567890", f2: "1000.0", object: '{"zebra":1,"apple":{"b":2.5,"a":null},{{*}}'}}}
  - {at: "3.20 3.21", differs: lenient-values, status: 200, includes: {agent_id: "{{*}}"}}
  - {at: "3.19", differs: bad-values, status: 400, includes: {error: {reason: "Agent name can't be null"}}}
  - {at: "3.22", differs: bad-values, status: 400, includes: {error: {reason: "{{*}}[name]{{*}}"}}}
  - {at: "6.9", differs: bad-values, status: 400, includes: {error: {reason: "model id is null"}}}
  - {at: "7.15", differs: bad-values, status: 400, includes: {error: {reason: "Text fields cannot be sorted on: [name]{{*}}"}}}
  - {at: "8.6 8.7", differs: bad-values, status: 400, includes: {error: {reason: "[parameters] must be an object{{*}}"}}}
  - {at: "3.13", differs: error-messages, includes: {error: {type: illegal_argument_exception, reason: "[memory] needs a [type]{{*}}"}}}
  - {at: "3.18", differs: features-on, includes: {error: {reason: "We need model information{{*}}"}}}
  - {at: "3.25", differs: error-messages, includes: {error: {type: status_exception, reason: "The remote agentic memory{{*}}conversation_index{{*}}"}}}
  - {at: "3.26", differs: features-on, includes: {error: {type: illegal_argument_exception, reason: "Connector credential is null{{*}}"}}}
  - {at: "8.8", differs: features-on, status: 200, result: Scratchpad is empty.}
  - {at: "8.16", differs: features-on, status: 200, includes: 'data: {{*}}"content":"Scratchpad is empty."{{*}}"is_last":true{{*}}'}
  - {at: "6.8 6.10", differs: memory-type, status: 200, includes: {result: updated}}
  - {at: "6.11", differs: memory-type, includes: {name: agent, memory: {type: conversation_index}}}
  - {at: "6.12", differs: memory-type, includes: {result: deleted, _version: 4}}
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
  - {at: "1.2", differs: error-messages, includes: {state: FAILED, response: {error_message: "no such index [rec-missing] (in step {{*}}"}}}
  - {at: "3.0", differs: stats, includes: {nodes: {"{{*}}": {ml_jvm_heap_usage: 0, ml_request_count: "{{*}}"}}}}
  - {at: "3.1", differs: stats, includes: {nodes: {"{{*}}": {ml_request_count: "{{*}}", models: {"G-KgrqIBDflBOMK2_Fy1": null}}}}}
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
  - {at: "11.7", differs: error-messages, includes: {error: {type: NamedObjectNotFoundException, details: "{{*}}unknown field [nope]{{*}}", step: broken}}}
  - {at: "12.15", differs: processors, status: 200, result: "[]"}
  - {at: "12.24", differs: bad-values, status: 400, includes: {error: {details: "{{*}}[pattern] is required{{*}}"}}}
  - {at: "12.27", differs: processors, result: "Wrote to scratchpad: ac"}
memory:
  - {at: "0.11", differs: error-messages, includes: {error: {reason: "Validation Failed: 1: [max_results]{{*}}"}}}
  - {at: "3.8", differs: error-messages, includes: {error: {details: "{{*}}[parent_interaction_id]{{*}}[regenerate_interaction_id]{{*}}"}}}
  - {at: "1.15", differs: lenient-values, status: 200, includes: {message_id: "{{*}}"}}
  - {at: "1.18", differs: error-messages, includes: {error: {reason: "Message [nope] not found"}}}
  - {at: "2.8", differs: history-heading, includes: {inference_results: [{output: ["{{*}}", {result: "{{m3}}"}, {result: "{{*}}oldest first:\nHuman:first question\n{{*}}\nHuman:second question\n{{*}}"}]}]}}
  - {at: "2.9", differs: history-heading, includes: {messages: [{input: first question}, {input: second question}, {input: third question, response: "{{*}}oldest first:{{*}}"}]}}
  - {at: "3.6", differs: error-messages, includes: {messages: [{input: one, response: "{{*}}: c"}, {input: fails, response: "Agent execution failed: Parameter{{*}}(in step [say])"}]}}
  - {at: "3.10 3.11", differs: bad-values, status: 400, includes: {error: {details: "{{*}}[question]{{*}}"}}}
  - {at: "4.2", differs: memory-without-app-type, includes: {inference_results: [{output: [{name: memory_id}, "{{*}}", {name: a}, {name: b}]}]}}
  - {at: "4.9", differs: memory-without-app-type, includes: {messages: [{response: "{{*}}: B"}, {additional_info: {a.output: "{{*}}: A", b.output: "{{*}}: B"}}, {input: one-tool flow, additional_info: null}]}}
  - {at: "4.11", differs: memory-type, status: 200, includes: {inference_results: [{output: [{name: a, result: "{{*}}: A"}, {name: b, result: "{{*}}: B"}]}]}}
specification:
  - {at: "0.2", differs: more-tools, status: 200, result: "0"}
  - {at: "1.2", differs: more-tools, includes: {error: {details: "{{*}}no node answered{{*}}"}}}
  - {at: "2.2", differs: memory-type, status: 200, result: "Alerts=[]TotalAlerts=0"}
  - {at: "3.2", differs: memory-type, status: 200, result: "AnomalyResults=[]TotalAnomalyResults=0"}
tools:
  - {at: "0.0", differs: tool-listing, includes: [{name: SearchAlertsTool, attributes: {input_schema: '{{*}}"alertState"{{*}}'}}, "{{...}}"]}
  - {at: "0.1 0.2", differs: tool-listing, includes: {version: undefined, attributes: {strict: false}}}
  - {at: "0.5", differs: more-tools, status: 200, includes: {type: DynamicTool}}
  - {at: "0.6", differs: more-tools, status: 200, includes: {type: CatIndexTool}}
  - {at: "1.3", differs: index-list, status: 200, result: "There were no results searching the indices parameter [null]."}
  - {at: "1.7", differs: error-messages, includes: {error: {details: "{{*}}[agent_id] is required."}}}
  - {at: "8.2 8.3", differs: log-patterns, result: '[{"pattern":"login from <*IP*> ok for <*>","total count":6,{{*}}"pattern":"disk <*> failed at <*DATETIME*>","total count":3,{{*}}"pattern":"retry <*> of <*> took <*> ms id <*>","total count":2,{{*}}'}
  - {at: "8.4", differs: log-patterns, result: '[{"pattern":"disk <*> failed at <*DATETIME*>","total count":3,{{*}}"total count":2,{{*}}"pattern":"login from <*IP*> ok for alice"{{*}}'}
  - {at: "8.5", differs: log-patterns, result: '[{"pattern":"web-<*>","total count":12,"sample logs":["web-0"]}]'}
  - {at: "9.6", differs: log-empty, status: 200, result: '{"singleAnalysis":[],"notes":["The selection range has no log lines at all.",{{*}}'}
  - {at: "9.7", differs: log-empty, status: 200, result: '{"comparisonAnalysis":[],"notes":["The baseline range has no log lines at all.",{{*}}'}
  - {at: "9.4", differs: log-ties, result: '{"singleAnalysis":[{"field":"host","divergence":1.0,{{*}}"field":"level","divergence":1.0,{{*}}"field":"ok","divergence":0.5,{{*}}'}
  - {at: "8.6", differs: log-sampling, result: '{{*}}"sampled":"2 of 12 lines, chosen at random"{{*}}'}
  - {at: "9.2", differs: log-sampling, result: '{"comparisonAnalysis":[{"field":"ms","divergence":1.0,{{*}}"field":"host","divergence":0.6666666666666667,{{*}}"field":"level","divergence":0.4166666666666667,{{*}}'}
  - {at: "9.3 9.5", differs: log-sampling, result: '{"singleAnalysis":[{"field":"host","divergence":1.0,{{*}}"field":"ok","divergence":0.5,{{*}}"field":"ms"{{*}}'}
  - {at: "8.9 9.8 9.9", differs: error-messages, includes: *invalid}
  - {at: "2.7 2.13", differs: index-list, result: "{{*}}\n1,green,close,rec-closed,{{*}},null,null\n2,green,open,rec-empty,{{*}}\n3,green,open,rec-shop,{{*}}"}
  - {at: "2.12", differs: lenient-values, status: 200, result: "{{*}}\n1,green,open,rec-shop,{{*}}"}
  - {at: "4.5 4.14 4.15", differs: lenient-values, status: 200, result: '{"_index":"rec-shop",{{*}}'}
  - {at: "4.6", differs: search-output, result: "{{*}}\"_id\":\"3\",\"_score\":null}\n"}
  - {at: "4.8", differs: search-output, result: '{{*}}"highlight":{{*}}"fields":{"price":[7.5]}{{*}}'}
  - {at: "4.10", differs: search-output, result: "{\"total\":3,\"aggregations\":{\"low\":{\"value\":4.0}}}\n"}
  - {at: "4.16 6.4", differs: bad-values, status: 400, includes: *invalid}
  - {at: "4.20 4.21 6.10", differs: error-messages, includes: {error: {type: IllegalArgumentException, details: "Parameter [{{*}}] is required{{*}}"}}}
  - {at: "5.6", differs: nested-scopes, includes: {inference_results: [{output: [{result: '{{*}}[{"name":"a",{{*}}'}, {name: end}]}]}}
models-and-llm-agents:
  - {at: "5.5", mock: [{status: 200, sent: {response: late}, delay_ms: 3000}]}
  - {at: "0.3", differs: connector-defaults, includes: {name: mock, credential: null, client_config: {read_timeout: 30}}}
  - {at: "0.5", differs: connector-defaults, includes: {hits: {hits: [{_source: {description: changed, credential: null, client_config: {read_timeout: 30}}}]}}}
  - {at: "0.15", differs: error-messages, includes: {error: {reason: "You cannot specify connector access control parameters: {{*}}"}}}
  - {at: "2.17", differs: error-messages, includes: {error: {reason: "Error communicating with remote model: connection closed{{*}}"}}}
  - {at: "0.19", differs: model-deployment, includes: {result: not_found, _version: 1}}
  - {at: "1.11", differs: model-deployment, status: 200, mock: &fine [{status: 200, sent: {ok: 1}}], includes: &ok {inference_results: [{output: [{dataAsMap: {ok: 1}}]}]}}
  - {at: "2.5 2.8", differs: escaped-once, status: 200, mock: *fine, includes: *ok}
  - {at: "2.11", differs: lenient-replies, status: 200, includes: {inference_results: [{output: [{dataAsMap: {response: plain text}}]}]}}
  - {at: "2.12", differs: lenient-replies, status: 200, includes: {inference_results: [{output: [{dataAsMap: {response: 5}}]}]}}
  - {at: "2.13", differs: lenient-replies, status: 200, includes: {inference_results: [{output: [{dataAsMap: {a: 1}}]}]}}
  - {at: "2.20", differs: lenient-replies, status: 200, includes: *ok}
  - {at: "4.5 4.6 4.7", differs: escaped-once, asks_otherwise: true, result: "{{*}}42{{*}}"}
  - {at: "4.8", differs: escaped-once, asks_otherwise: true, includes: {error: {details: "Error from remote service: slow down{{*}}"}}}
  - {at: "4.9", differs: processors, result: '{"a":{"a":1}}'}
  - {at: "7.8", differs: every-call-answered, asks_otherwise: true, includes: {inference_results: [{output: ["{{*}}", "{{*}}", {result: Done.}]}]}}
  - {at: "7.10", differs: error-messages, asks_otherwise: true, includes: {inference_results: [{output: ["{{*}}", "{{*}}", {result: Sorry.}]}]}}
  - {at: "7.11", differs: every-call-answered, includes: &greeted {inference_results: [{output: ["{{*}}", "{{*}}", {result: Hi.}]}]}, mock: [{status: 200, sent: {choices: [{message: {tool_calls: [{id: c, function: {name: other}}]}}]}}, &hi {status: 200, sent: {choices: [{message: {content: Hi.}}]}}]}
  - {at: "7.12", differs: iteration-limit, asks_otherwise: true, includes: {inference_results: [{output: ["{{*}}", "{{*}}", {result: Summary.}]}]}}
  - {at: "7.15", differs: tool-listing, status: 200, mock: [*hi], includes: *greeted}
mcp:
  - {at: "0.0", differs: features-on, status: 200, includes: {id: 1, result: {}, error: null}}
  - {at: "0.1", differs: features-on, status: 200, includes: {tools: []}}
  - {at: "0.3", differs: mcp-protocol, includes: {result: {protocolVersion: "2025-03-26", capabilities: {tools: {}, logging: null}}}}
  - {at: "0.4 0.5", differs: mcp-protocol, includes: {result: {serverInfo: {name: masthand}}}}
  - {at: "0.11", differs: mcp-protocol, includes: {error: {code: -32601}}}
  - {at: "0.12", differs: error-messages, includes: {error: {code: -32602, message: "Unknown tool: nope{{*}}"}}}
  - {at: "0.14 0.15", differs: error-messages, includes: {error: {code: -32700, message: "Parse error: {{*}}ends too soon{{*}}"}}}
  - {at: "0.16", differs: error-messages, includes: {error: {code: -32700, message: "Parse error: {{*}}one message{{*}}"}}}
  - {at: "1.5", differs: tool-listing, includes: {result: {tools: [{name: find}, {name: SearchAlertsTool, inputSchema: {type: object}}]}}}
  - {at: "1.7 1.9", differs: mcp-registered, includes: {result: {isError: false}}}
  - {at: "1.8", differs: mcp-protocol, includes: {result: {isError: true, content: [{text: "no such index [rec-missing]"}]}}}
  - {at: "1.13", differs: mcp-registered, status: 200, includes: {"{{*}}": {created: true}}}
  - {at: "1.19", differs: mcp-registered, includes: {tools: [{name: SearchAlertsTool}, &unnamed {name: ListIndexTool}, {description: Changed}]}}
  - {at: "1.20", differs: mcp-registered, includes: {result: {tools: [{name: SearchAlertsTool}, *unnamed, {description: Changed}]}}}
  - {at: "1.25", differs: mcp-registered, includes: {result: {tools: [*unnamed]}}}
  - {at: "1.26", differs: mcp-registered, includes: {tools: [*unnamed]}}
  - {at: "1.10", differs: incomplete-is-an-error, includes: {result: {content: [{text: "Alerts=[]TotalAlerts=0\nNote: The Alerting plugin is not installed{{*}}"}]}}}
more-agents:
  - {at: "0.4 0.27 1.25", differs: containers-in-store, includes: []}
  - {at: "0.35 1.26", differs: containers-in-store, status: 404, includes: {error: {type: index_not_found_exception}}}
  - {at: "1.1", differs: containers-in-store, includes: {rec-talks-memory-working: null}}
  - {at: "2.15", differs: containers-in-store, includes: {hits: {total: {value: 0}, max_score: null}}}
  - {at: "2.16", differs: containers-in-store, includes: {error: {reason: Memory not found}}}
  - {at: "0.29 0.30", differs: container-answers, status: 404, includes: {error: {reason: "Failed to find memory container{{*}}"}}}
  - {at: "1.5", differs: container-answers, includes: {session_id: monday, status: exists}}
  - {at: "1.6", differs: container-answers, includes: {summary: Soup for twelve}}
  - {at: "1.10", differs: container-answers, includes: {result: updated, _version: 2}}
  - {at: "1.11", differs: container-answers, includes: {summary: Stew for twelve, metadata: {room: front, guests: null}, namespace: {user_id: ana}}}
  - {at: "1.12", differs: container-answers, includes: {hits: {hits: [{_id: monday, _version: 2}, {_id: "{{session}}"}]}}}
  - {at: "1.13", differs: container-answers, includes: {result: deleted, _version: 3}}
  - {at: "1.20", differs: container-answers, status: 400, includes: {error: {reason: Session is disabled for this container}}}
  - {at: "1.21", differs: container-answers, status: 200, includes: {hits: {hits: []}}}
  - {at: "1.23", differs: container-answers, status: 200, includes: {result: deleted}}
  - {at: "2.3", differs: container-answers, status: 200, includes: {namespace: {user_id: ana}}}
  - {at: "2.31", differs: container-answers, status: 404, includes: {error: {reason: Memory not found}}}
  - {at: "3.12", differs: container-answers, status: 200, includes: {summary: Hello}}
  - {at: "3.20", differs: container-answers, status: 200, asks_otherwise: true, includes: {session_id: "{{*}}", working_memory_id: "{{*}}"}}
  - {at: "3.9", includes: {hits: {total: {value: 6}}}}
  - {at: "4.19", differs: bad-values, status: 400, includes: {error: {reason: "[hooks.PRE_LLM]{{*}}"}}}
  - {at: "4.24", differs: error-messages, includes: &no_template {error: {reason: "Context management not found: rec-short"}}}
  - {at: "4.25", differs: context-managers, status: 404, includes: *no_template}
  - {at: "5.11 5.15", differs: context-managers, asks_otherwise: true, includes: {inference_results: [{output: [{}, {}, {result: Listed.}]}]}}
  - {at: "5.16", differs: context-managers, status: 404, mock: [], includes: {error: {details: "Context management not found: rec-nothing"}}}
  - {at: "5.20", differs: context-managers, status: 200, includes: {agent_id: "{{*}}"}}
  - {at: "7.5 7.6", differs: own-prompts, asks_otherwise: true, includes: {inference_results: [{output: [{}, {}, {}, {}, {result: "Max Steps Limit (1) Reached. Here's a summary{{*}}Four so far."}]}]}}
  - at: "7.8"
    differs: result-and-map
    includes: {state: COMPLETED, response: {executor_agent_memory_id: "{{memory4}}", executor_agent_parent_interaction_id: "{{m4}}", inference_results: [{output: [{}, {}, {}, {}, {result: Two.}]}]}}
  - {at: "7.12", includes: {state: FAILED, response: {memory_id: "{{memory3}}", error_message: "Error from remote service: {{*}}busy{{*}}"}}}
  - {at: "8.5", differs: features-on, status: 400, includes: {error: {reason: "AG-UI agents require streaming execution{{*}}"}}}
  - {at: "8.8", differs: features-on, status: 200, mock: [{status: 200, sent: {choices: [{finish_reason: stop, message: {content: Hi.}}]}}], includes: 'data: {{*}}RUN_STARTED{{*}}"delta":"Hi."{{*}}RUN_FINISHED{{*}}'}
  - {at: "8.11", differs: features-on, includes: {"{{*}}": {stats: {"{{*}}": undeployed}}}}
  - {at: "9.10", differs: error-messages, includes: {error: {details: "No indices in the input parameter. Name{{*}}"}}}
  - {at: "9.11", differs: error-messages, includes: {error: {details: "Cannot find provided indices{{*}}", step: CreateAlertTool}}}
  - {at: "9.12", differs: error-messages, includes: {error: {details: "{{*}}contains system index{{*}}", step: CreateAlertTool}}}
  - {at: "9.19", differs: error-messages, includes: {error: {details: "The index doesn't exist{{*}}"}}}
  - {at: "9.20", differs: error-messages, includes: {error: {details: "{{*}}may be a system index{{*}}"}}}
  - {at: "9.21", differs: error-messages, includes: {error: {details: "Please provide index name{{*}}"}}}
  - {at: "10.8 10.9", asks_otherwise: true}
  - {at: "10.10", mock: []}
  - {at: "11.2 11.3 11.4", differs: web-search, status: 200, mock: [{status: 200, sent: {hits: []}}], result: '{"next_page":"{{*}}/search?q=rye+bread&offset=10","items":[]}'}
  - {at: "11.5", differs: bad-values, status: 400, includes: {error: {details: "Unsupported search engine: almanac{{*}}"}}}
  - {at: "11.6", differs: bad-values, status: 400, includes: {error: {details: "Parameter [query] is required{{*}}"}}}
  - {at: "12.5 12.7", differs: features-on, status: 200, result: '{{*}}"status" : "COMPLETED"{{*}}'}
  - {at: "12.10", differs: number-spelling, result: '{{*}}\"degrees\":{\"type\":\"integer\",\"unique_count\":1,\"unique_terms\":[180],\"min_value\":180.0,\"max_value\":180.0}{{*}}'}
  - {at: "12.13", differs: own-prompts, asks_otherwise: true, result: '{{*}}{\"oven\":\"which oven\",\"degrees\":\"its heat\",\"at\":\"when it was read\"}{{*}}'}
  - {at: "12.14", asks_otherwise: true}
  - at: "13.3"
    differs: number-spelling
    mock: [{received: {body: {lines: [rye, "say \"hi\"\nback\\slash"], count: 2}}, status: 200, sent: {rows: [{vector: [0.5, 1]}, {vector: [-0.25, 2.0e-7]}]}}]
    includes: {inference_results: [{output: [{shape: [2], data: [0.5, 1]}, {data: [-0.25, 2.0e-7]}]}]}
  - {at: "13.9", mock: [{received: {body: {line: 'say "rye"'}}, status: 200, sent: {vector: [0.5]}}, {received: {body: {line: oat}}, status: 200, sent: {vector: [0.5]}}]}
  - {at: "14.5", differs: escaped-once, status: 200, includes: {inference_results: [{output: [{dataAsMap: {response: "one\ttwo"}}]}]}}
  - {at: "14.6", differs: error-messages, includes: {error: {type: script_exception, reason: "The pre_process_function failed: runtime error{{*}}"}}}
  - {at: "14.7", differs: lenient-replies, status: 200, includes: {inference_results: [{output: [{dataAsMap: {response: Fine.}}]}]}}
  - {at: "14.8", includes: {error: {reason: "Error from remote service: {{*}}slow down{{*}}"}}}
  - {at: "14.10", differs: error-messages, includes: {error: {type: m_l_exception, reason: "The post_process_function failed: runtime error: burnt"}}}
  - {at: "14.15", differs: error-messages, includes: {error: {type: script_exception, reason: "The pre_process_function failed: compile error{{*}}"}}}
  - {at: "15.15", differs: checked-at-registration, status: 400, includes: {error: {reason: "Invalid value [(] for parameter [guardrails]{{*}}"}}}
  - at: "16.6"
    differs: escaped-once
    mock: [{received: {body: {judge: 'Is "rye" good?'}}, status: 200, sent: {verdict: accept}}, {received: {body: {model: m, messages: [{role: user, content: 'Is "rye" good?'}]}}, status: 200, sent: {said: "Yes."}}]
    includes: {inference_results: [{output: [{dataAsMap: {said: "Yes."}}]}]}
  - {at: "16.9", differs: guardrail-verdicts, status: 500, mock: [{status: 500, sent: {error: down}}], includes: {error: {reason: "The guardrail for user input could not be applied{{*}}"}}}
  - {at: "16.11", asks_otherwise: true}
  - {at: "16.12", differs: guardrail-verdicts, status: 400, asks_otherwise: true, includes: {error: {reason: guardrails triggered for LLM output}}}
  - {at: "17.13", differs: bad-values, status: 400, includes: {error: {reason: "Text fields cannot be aggregated on: [name]{{*}}"}}}
