# masthand run runbooks/slow-cluster.yaml
name: Why it is slow
description: Load, busy thread pools, running searches and the hottest threads.
type: flow
tools:
  - type: DynamicTool
    name: nodes
    include_output_in_agent_response: true
    parameters:
      method: GET
      uri: _cat/nodes?v&s=cpu:desc&h=name,cpu,load_1m,heap.percent,disk.used_percent
  - type: DynamicTool
    name: pools
    include_output_in_agent_response: true
    parameters:
      method: GET
      uri: _cat/thread_pool/search,write?v&s=queue:desc&h=node_name,name,active,queue,rejected
  - type: DynamicTool
    name: searches
    include_output_in_agent_response: true
    parameters:
      method: GET
      uri: _tasks?detailed&group_by=none&actions=indices:data/read/search
      response_filter: "$.tasks[*]['running_time_in_nanos','description']"
  - type: DynamicTool
    name: threads
    parameters: {method: GET, uri: "_nodes/hot_threads?threads=2"}
