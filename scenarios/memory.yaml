- about: A conversational flow remembers, traces and regenerates
  steps:
    - request: {method: POST, uri: &register /_plugins/_ml/agents/_register, body: {name: echo, type: flow, tools: [{type: WriteToScratchPadTool}]}}
      save: {echo: agent_id}
    - request:
        method: POST
        uri: *register
        body:
          name: chat
          type: conversational_flow
          app_type: scenario
          memory: {type: conversation_index}
          tools:
            - type: AgentTool
              name: recall
              include_output_in_agent_response: true
              parameters: {agent_id: "{{echo}}", input: '{"notes": "${parameters.chat_history:-nothing yet}"}'}
            - {type: WriteToScratchPadTool, name: answer, config: {notes: fine}}
      save: {agent: agent_id}
    - request: {method: POST, uri: &run "/_plugins/_ml/agents/{{agent}}/_execute", body: {parameters: {question: first}}}
      save: {memory: /inference_results/0/output/0/result, first: /inference_results/0/output/1/result}
      reply:
        inference_results:
          - output:
              - {name: memory_id, result: "{{memory}}"}
              - {name: parent_message_id, result: "{{first}}"}
              - {name: response, result: "Wrote to scratchpad: nothing yet"}
              - {name: answer, result: "Wrote to scratchpad: fine"}
    - request: {method: GET, uri: "/_plugins/_ml/memory/message/{{first}}/traces"}
      includes: {traces: [{origin: recall, trace_number: 1}, {origin: answer, trace_number: 2, response: "Wrote to scratchpad: fine"}]}
    - request: {method: POST, uri: *run, body: {parameters: {question: second, memory_id: "{{memory}}"}}}
      includes:
        inference_results:
          - output:
              - "{{*}}"
              - "{{*}}"
              - result: "Wrote to scratchpad: The conversation so far, oldest first:\nHuman:first\nAssistant:Wrote to scratchpad: fine\n"
              - "{{*}}"
      differs: history-heading
    - request: {method: POST, uri: *run, body: {parameters: {regenerate_interaction_id: "{{first}}", memory_id: "{{memory}}"}}}
    - request: {method: GET, uri: "/_plugins/_ml/memory/{{memory}}/messages?max_results=2"}
      includes: {messages: [{input: second}, {input: first, response: "Wrote to scratchpad: fine"}], next_token: 2}
    - {request: {method: GET, uri: "/_plugins/_ml/memory/message/{{first}}"}, status: 404}
    - request: {method: POST, uri: *run, body: {parameters: {question: third, memory_id: none}}}
      status: 404
      includes: {error: {type: ResourceNotFoundException, details: "Memory [none] not found"}}
    - request:
        method: POST
        uri: *register
        body: {name: plain, type: conversational_flow, memory: {type: conversation_index}, tools: [{type: ReadFromScratchPadTool}]}
      save: {plain: agent_id}
    - request: {method: POST, uri: "/_plugins/_ml/agents/{{plain}}/_execute", body: {parameters: {question: more, memory_id: "{{memory}}"}}}
      includes: {inference_results: [{output: [{name: memory_id}, {name: parent_message_id}, {name: ReadFromScratchPadTool}]}]}
      differs: memory-without-app-type
    - {request: {method: DELETE, uri: "/_plugins/_ml/memory/{{memory}}"}, reply: {success: true}}
    - {request: {method: GET, uri: "/_plugins/_ml/memory/{{memory}}/messages"}, status: 404}
    - request: {method: DELETE, uri: "/_plugins/_ml/agents/{{plain}}"}
    - request: {method: DELETE, uri: "/_plugins/_ml/agents/{{agent}}"}
    - request: {method: DELETE, uri: "/_plugins/_ml/agents/{{echo}}"}
