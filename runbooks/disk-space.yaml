# masthand run runbooks/disk-space.yaml
name: Where the disk went
description: Each node's disk, the biggest indexes and the biggest shards, hidden ones included. `masthand indexes` and the console's Indexes page also show growth.
type: flow
tools:
  - type: DynamicTool
    name: nodes
    include_output_in_agent_response: true
    parameters:
      method: GET
      uri: _cat/allocation?v&s=disk.percent:desc&h=node,disk.percent,disk.avail,disk.indices,shards
  - type: DynamicTool
    name: indexes
    include_output_in_agent_response: true
    parameters:
      method: GET
      uri: _cat/indices?v&expand_wildcards=all&s=store.size:desc&h=store.size,docs.count,health,index
      output_processors: [{type: regex_capture, pattern: '^(.*(?:\n.+){0,20})'}]
  # _cat/shards gives the size of a hidden index's shards only if it is asked for by name or by `.*`.
  - type: DynamicTool
    name: biggest
    parameters:
      method: GET
      uri: _cat/indices?format=json&expand_wildcards=open,hidden&s=store.size:desc&h=index,store.size
      response_filter: "$[0:10].index"
      output_processors:
        - {type: regex_replace, pattern: '^\[?', replacement: "*,.*,"}
        - {type: regex_replace, pattern: '[\]"\s]', replacement: ""}
  - type: DynamicTool
    name: shards
    parameters:
      method: GET
      uri: _cat/shards/${parameters.biggest.output}?v&s=store:desc&h=store,shard,prirep,node,index
      output_processors: [{type: regex_capture, pattern: '^(.*(?:\n.+){0,10})'}]
