- about: A memory container with a session and a working memory
  steps:
    - request:
        method: POST
        uri: /_plugins/_ml/memory_containers/_create
        body: {name: handover, configuration: {index_prefix: handover, use_system_index: false}}
      save: {container: memory_container_id}
    - {request: {method: GET, uri: "/_cat/indices/handover-*?format=json"}, reply: [], differs: containers-in-store}
    - request: &session
        method: POST
        uri: "/_plugins/_ml/memory_containers/{{container}}/memories/sessions"
        body: {session_id: night, summary: Disk on node 2}
      reply: {session_id: night, status: created}
    - {request: *session, reply: {session_id: night, status: exists}, differs: container-answers}
    - request:
        method: POST
        uri: "/_plugins/_ml/memory_containers/{{container}}/memories"
        body: {messages: [{role: user, content: [{type: text, text: It is at 91%.}]}], namespace: {session_id: night}}
      includes: {session_id: night}
      save: {memory: working_memory_id}
    - request:
        method: POST
        uri: "/_plugins/_ml/memory_containers/{{container}}/memories/working/_search"
        body: {query: {nested: {path: messages, query: {term: {messages.role: user}}}}, aggs: {types: {terms: {field: payload_type}}}}
      includes: {hits: {hits: [{_id: "{{memory}}"}]}, aggregations: {types: {buckets: [{key: conversational, doc_count: 1}]}}}
      poll: true
    - request:
        method: POST
        uri: "/_plugins/_ml/memory_containers/{{container}}/memories/sessions/_search"
        body: {query: {multi_match: {query: disk o, type: phrase_prefix}}}
      includes: {hits: {hits: [{_id: night}]}}
      poll: true
    - request: {method: DELETE, uri: "/_plugins/_ml/memory_containers/{{container}}?delete_memories=sessions,working"}
      includes: {result: deleted}
