- about: An agent is registered, changed, found and deleted
  steps:
    - request: {method: POST, uri: /_plugins/_ml/agents/_search, body: {query: {ids: {values: [none]}}}}
      includes: {hits: {total: {value: 0}, hits: []}}
      differs: empty-store
    - request:
        method: POST
        uri: &register /_plugins/_ml/agents/_register
        body: {name: scenario pad, type: flow, parameters: {a: 1, b: 2}, tools: [{type: ReadFromScratchPadTool}]}
      save: {agent: agent_id}
    - request: {method: PUT, uri: &agent "/_plugins/_ml/agents/{{agent}}", body: {description: Reads notes, parameters: {b: 3}}}
      includes: {_id: "{{agent}}", _version: 2, result: updated}
    - request: {method: GET, uri: "/_plugins/_ml/agents/{{agent}}?filter_path=parameters,tools.type"}
      reply: {tools: [{type: ReadFromScratchPadTool}], parameters: {a: "1", b: "3"}}
    - request: {method: PUT, uri: *agent, body: {type: conversational_flow}}
      status: 400
      includes: {error: {reason: Agent type cannot be updated}}
    - request: {method: GET, uri: /_plugins/_ml/agents/_search, body: {query: {term: {name.keyword: scenario pad}}, _source: [description]}}
      includes: {hits: {hits: [{_id: "{{agent}}", _source: {description: Reads notes, name: null}}]}}
    - request: {method: POST, uri: /_plugins/_ml/agents/_search, body: {aggs: {newest: {max: {field: created_time}}}}}
      status: 400
      includes: {error: {reason: "[aggs] does not support [max]{{*}}"}}
      differs: stored-search
    - {request: {method: PUT, uri: *agent, body: {memory: {type: demo}}}, includes: {result: updated}, differs: memory-type}
    - request: {method: POST, uri: "/_plugins/_ml/agents/{{agent}}/_execute", body: {parameters: {question: Any notes?}}}
      reply: {inference_results: [{output: [{name: response, result: Scratchpad is empty.}]}]}
    - request: {method: PUT, uri: *agent, body: {tools: [{type: NoSuchTool}]}}
      status: 400
      includes: {error: {reason: "Tool not found: NoSuchTool{{*}}"}}
      differs: checked-at-registration
    - request: {method: DELETE, uri: *agent}
      includes: {result: deleted}
    - {request: {method: GET, uri: *agent}, status: 404, includes: {error: {type: status_exception}}}

- about: Parameters, placeholders and nested agents
  steps:
    - request: {method: POST, uri: *register, body: {name: echo, type: flow, tools: [{type: WriteToScratchPadTool, name: pad}]}}
      save: {echo: agent_id}
    - request:
        method: POST
        uri: *register
        body:
          name: outer
          type: flow
          parameters: {team: ops}
          tools: [{type: AgentTool, name: inner, parameters: {agent_id: "{{echo}}", input: '{"notes": "${parameters.a:-}${parameters.team:-}"}'}}]
      save: {outer: agent_id}
    - request: {method: POST, uri: &outer "/_plugins/_ml/agents/{{outer}}/_execute", body: {parameters: {a: dev, team: ""}}}
      includes: {inference_results: [{output: [{name: response, result: "Wrote to scratchpad: dev"}]}]}
    - request: {method: POST, uri: *outer, body: {parameters: {}}}
      includes: {inference_results: [{output: [{result: "Wrote to scratchpad: ops"}]}]}
      differs: placeholders
    - request: {method: POST, uri: *outer, body: {parameters: {a: 'say "${parameters.b}"', b: hi, team: ""}}}
      includes: {inference_results: [{output: [{result: 'Wrote to scratchpad: say "${parameters.b}"'}]}]}
      differs: values-stay-text
    - request: {method: POST, uri: *outer, body: {parameters: {input: '{"notes": 5}'}}}
      includes: {inference_results: [{output: [{result: "Wrote to scratchpad: 5"}]}]}
      differs: number-spelling
    - request: {method: POST, uri: *outer, body: {parameters: {a: x, team: "", selected_tools: [inner]}}}
      includes: {inference_results: [{output: [{result: "Wrote to scratchpad: x"}]}]}
      differs: nested-scopes
    - request: {method: POST, uri: &echo "/_plugins/_ml/agents/{{echo}}/_execute", body: {parameters: {WriteToScratchPadTool.notes: x}}}
      includes: {inference_results: [{output: [{result: "Wrote to scratchpad: x"}]}]}
      differs: type-prefix
    - request: {method: POST, uri: *echo, body: {parameters: {notes: abc, output_processors: [{type: regex_capture, pattern: (b)}]}}}
      includes: {inference_results: [{output: [{result: b}]}]}
      differs: processors
    - request: {method: POST, uri: *echo, body: {parameters: {}}}
      status: 400
      includes: {error: {type: IllegalArgumentException, step: pad}}
      differs: error-messages
    - request: {method: DELETE, uri: "/_plugins/_ml/agents/{{outer}}"}
    - request: {method: DELETE, uri: "/_plugins/_ml/agents/{{echo}}"}

- about: A run in the background
  steps:
    - request: {method: POST, uri: *register, body: {name: later, type: flow, tools: [{type: WriteToScratchPadTool}]}}
      save: {agent: agent_id}
    - request: {method: POST, uri: "/_plugins/_ml/agents/{{agent}}/_execute?async=true", body: {parameters: {notes: soon}}}
      reply: {task_id: "{{task}}", status: RUNNING}
      save: {task: task_id}
    - request: {method: GET, uri: &task "/_plugins/_ml/tasks/{{task}}"}
      poll: true
      includes: {state: COMPLETED, response: {inference_results: [{output: [{result: "Wrote to scratchpad: soon"}]}]}}
    - request: {method: POST, uri: "/_plugins/_ml/tasks/{{task}}/_cancel_batch"}
      status: 400
      includes: {error: {reason: "The task cannot be cancelled: it has ended as COMPLETED."}}
      differs: cancel
    - request: {method: GET, uri: /_plugins/_ml/stats}
      includes: {nodes: {"{{*}}": {ml_jvm_heap_usage: 0, algorithms: {agent: {execute: {ml_action_failure_count: "{{*}}"}}}}}}
      differs: stats
    - {request: {method: DELETE, uri: *task}, includes: {result: deleted}}
    - {request: {method: GET, uri: *task}, status: 404, includes: {error: {reason: Failed to find task}}}
    - request: {method: DELETE, uri: "/_plugins/_ml/agents/{{agent}}"}
