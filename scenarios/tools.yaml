- about: The tools that read indexes
  steps:
    - request:
        method: PUT
        uri: /scenario-fruit
        body: {settings: {number_of_replicas: 0}, mappings: {properties: {kilos: {type: long}, name: {type: keyword}}}}
    - request:
        method: POST
        uri: /scenario-fruit/_bulk?refresh=true
        body: |
          {"index":{"_id":"1"}}
          {"name":"<fig>","kilos":2,"ripe":null}
          {"index":{"_id":"2"}}
          {"name":"plum","kilos":5}
      includes: {errors: false}
    - request: {method: POST, uri: &list /_plugins/_ml/tools/_execute/ListIndexTool, body: {parameters: {indices: [scenario-fruit]}}}
      includes: {inference_results: [{output: [{result: "row,health,status,index,{{*}}\n1,green,open,scenario-fruit,{{*}},1,0,2,0,{{*}}b\n"}]}]}
    - request: {method: POST, uri: *list, body: {parameters: {}}}
      includes: {inference_results: [{output: [{result: "row,health,status,index,{{*}},green,open,scenario-fruit,{{*}}"}]}]}
      differs: index-list
    - request: {method: POST, uri: /_plugins/_ml/tools/_execute/IndexMappingTool, body: {parameters: {index: scenario-fruit}}}
      includes:
        inference_results:
          - output:
              - result: "index: scenario-fruit\n\nmappings:\nproperties={kilos={type=long}, name={type=keyword}}\n\n\nsettings:\n{{*}}index.number_of_replicas=0\n{{*}}"
    - request:
        method: POST
        uri: &search /_plugins/_ml/tools/_execute/SearchIndexTool
        body: {parameters: {index: scenario-fruit, query: {size: 1, _source: [name, ripe]}}}
      includes:
        inference_results: [{output: [{result: "{\"_index\":\"scenario-fruit\",\"_source\":{\"name\":\"\\u003cfig\\u003e\"},\"_id\":\"1\",\"_score\":1.0}\n"}]}]
    - request: {method: POST, uri: *search, body: {parameters: {index: scenario-fruit, query: {size: 0, aggs: {all: {sum: {field: kilos}}}}}}}
      includes: {inference_results: [{output: [{result: "{\"total\":2,\"aggregations\":{\"all\":{\"value\":7.0}}}\n"}]}]}
      differs: search-output
    - request: {method: POST, uri: *search, body: {parameters: {index: scenario-none, query: {}}}}
      status: 404
      includes: {error: {type: IndexNotFoundException, details: "no such index [scenario-none]"}}
    - request:
        method: POST
        uri: /_plugins/_ml/tools/_execute/DynamicTool
        body: {parameters: {method: GET, uri: "${index}/_count", response_filter: $.count, index: scenario-fruit}}
      reply: {inference_results: [{output: [{name: response, result: "2"}]}]}
      differs: more-tools
    - request: {method: GET, uri: /_plugins/_ml/tools/SearchIndexTool}
      includes: {type: SearchIndexTool, attributes: {input_schema: '{{*}}"required":["index","query"]{{*}}'}}
      differs: tool-listing
    - request:
        method: POST
        uri: &patterns /_plugins/_ml/tools/_execute/LogPatternTool
        body: {parameters: {index: scenario-fruit, input: {query: {match_all: {}}}, pattern_field: name}}
      includes: {inference_results: [{output: [{result: '[{"pattern":"<fig>","total count":1,{{*}}'}]}]}
      differs: log-ties
    - request: {method: POST, uri: *patterns, body: {parameters: {index: scenario-fruit, input: {query: {match_all: {}}}, doc_size: 1}}}
      includes: {inference_results: [{output: [{result: '{{*}}"sampled":"1 of 2 lines, chosen at random","estimated total":2}]'}]}]}
      differs: log-sampling
    - request: {method: POST, uri: *patterns, body: {parameters: {index: scenario-fruit, input: {query: {term: {nmae: plum}}}}}}
      status: 400
      includes: {error: {details: "{{*}}the field [nmae], which the index does not have. Did you mean [name]?{{*}}"}}
      differs: log-empty
    - request:
        method: POST
        uri: /scenario-fruit/_bulk?refresh=true
        body: |
          {"index":{"_id":"3"}}
          {"note":"crate 1 is full","picked":"2025-06-15T10:00:00Z"}
          {"index":{"_id":"4"}}
          {"note":"crate 2 is full","picked":"2025-06-15T11:00:00Z"}
      includes: {errors: false}
    - request: {method: POST, uri: *patterns, body: {parameters: {index: scenario-fruit, input: {query: {match: {note: crate}}}, pattern_field: note}}}
      includes: {inference_results: [{output: [{result: '[{"pattern":"crate <*> is full","total count":2,{{*}}'}]}]}
      differs: log-patterns
    - request:
        method: POST
        uri: /_plugins/_ml/tools/_execute/DataDistributionTool
        body: {parameters: {index: scenario-fruit, timeField: picked, selectionTimeRangeStart: "2025-07-01 00:00:00", selectionTimeRangeEnd: "2025-07-02 00:00:00"}}
      includes: {inference_results: [{output: [{result: '{"singleAnalysis":[],"notes":["The selection range has no log lines at all.",{{*}}'}]}]}
      differs: log-empty
    - request: {method: DELETE, uri: /scenario-fruit}
