# Why each marked step differs. `UPDATE_DOCS=1 cargo test table` writes docs/reference/compatibility.md from this.
incomplete-is-an-error:
  upstream: A closed index, a lost shard or a missing plugin gives "no alerts", or a short list
  masthand: An [error or a note that names the cause](main-tools.md#when-masthand-says-none)
alert-fields:
  upstream: "`Alert(...)` and `User[...]` gain fields from release to release"
  masthand: The documented fields in their order, then `clusters` only when set
alert-filters:
  upstream: "`monitorId` is only an ID; search text that does not parse is an error; there is no time range"
  masthand: "`monitorId` may be a name; text that does not parse is searched as words; `startTime` and `endTime` give a range"
anomaly-order:
  upstream: Oldest first, although the documented default is `desc`
  masthand: Newest first
anomaly-bounds:
  upstream: Time bounds are compared with the grade, and the threshold is exclusive
  masthand: They bound `data_start_time`, and a threshold above 0 is inclusive
custom-result-indexes:
  upstream: Not searched
  masthand: Searched too
json-format:
  upstream: Tools give only their text
  masthand: '`"format": "json"` on every tool'
more-tools:
  upstream: No release has DynamicTool; CatIndexTool is gone from 3.0; SearchAroundDocumentTool needs 3.6
  masthand: All three, on any cluster version
tool-listing:
  upstream: Some tools have a schema, and only in the list. Offering a model one that has none fails the run
  masthand: Every tool has one, everywhere, with masthand's own descriptions
index-list:
  upstream: ListIndexTool refuses empty parameters, and lists in no fixed order
  masthand: Lists everything, by name, with `sort` and `limit`
search-output:
  upstream: SearchIndexTool drops aggregations, highlights and fields, and prints the invalid JSON `NaN` for a sorted hit's score
  masthand: Keeps them, and prints `null`
lenient-values:
  upstream: "`active` finds nothing, a bare name for a list is a 500, and a comma list of indexes is one name"
  masthand: Letter case, `5.0`, bare names, comma lists, a quoted query and a bare query clause all work; `null` is the same as absent
bad-values:
  upstream: A bad value becomes the default, is ignored, or is a 500
  masthand: A 400 that names the parameter, the value and what is accepted
checked-at-registration:
  upstream: An unknown tool or a bad parameter registers, and fails when run
  masthand: Refused at registration, and at update
error-messages:
  upstream: Messages do not name the failing step, and some come from Java's parsers
  masthand: The same status and type. The message may say more or be reworded, and `error.step` is added
values-stay-text:
  upstream: Values are pasted into `input` unescaped and expanded again, so a quote breaks it
  masthand: Escaped for where they land, and never expanded again. Do not escape them yourself
placeholders:
  upstream: Filled only in `input`, and never from the agent's own `parameters`
  masthand: Filled in any registered parameter that a tool reads, with the agent's `parameters` as the last resort
number-spelling:
  upstream: Integers inside `input` become doubles, and objects lose their key order
  masthand: Both stay as written
type-prefix:
  upstream: "`<Type>.<parameter>` misses a step that has its own name"
  masthand: It reaches every step of that type
processors:
  upstream: Only some tools run `output_processors`, MLModelTool runs them twice, and an empty array at the end is a 500
  masthand: Every tool runs them once, and `[]` is a result
nested-scopes:
  upstream: AgentTool hands `agent_id`, `selected_tools` and `output_filter` to the inner agent, which can call itself for ever
  masthand: They stay outside, and nesting stops at 8
memory-type:
  upstream: An unknown memory type such as `demo` fails the run from 3.5, and an update cannot add a memory
  masthand: It is stored, and the agent runs without memory. An update can set any
memory-without-app-type:
  upstream: A `conversational_flow` keeps history only if it also has an `app_type`
  masthand: "`memory` is enough"
history-heading:
  upstream: "`chat_history` starts with upstream's heading line"
  masthand: It starts with masthand's; the exchanges below it are the same
empty-store:
  upstream: Before the first agent or memory exists, routes answer with errors about missing indexes
  masthand: The ordinary 404, or no hits
stored-search:
  upstream: "`_search` takes the whole query DSL, and sees a task's new state only after a refresh"
  masthand: It takes [the common part](api.md#searching) and refuses the rest by name. Every write is visible at once
cancel:
  upstream: An agent's task cannot be cancelled, and `_cancel_batch` does not exist
  masthand: Both routes stop the run
stats:
  upstream: An entry for each node; failed runs are not counted
  masthand: One entry, for masthand; failed runs are counted. Figures for the JVM are 0
features-on:
  upstream: MCP, streaming, AG-UI, index insight and the unified agent API are off until a setting or a plugin turns them on
  masthand: They are on, and `conversational_v2` works on any cluster version
connector-defaults:
  upstream: A connector's time-outs default to 30000 seconds
  masthand: 30 seconds, as in later releases
model-deployment:
  upstream: Deploying writes to the model several times, and fixes the address rules until it is undeployed
  masthand: One write, so `_version` is lower. The rules in force apply to each call
escaped-once:
  upstream: A step's output reaches a model escaped twice; a JSON value in a quoted placeholder, or a slash in a URL's, is a 400
  masthand: Each value is escaped once, for where it lands
lenient-replies:
  upstream: A model's reply that is text or a scalar is a 400, and a `response_filter` that misses is a 500
  masthand: Text or a scalar is wrapped as `response`. A filter that misses keeps the whole reply
result-and-map:
  upstream: Agents with a model, and ConnectorTool, answer only in `dataAsMap`, though the docs show `result`
  masthand: In both
every-call-answered:
  upstream: Only a turn's first tool call runs, its arguments override `config`, and an unknown tool ends the run
  masthand: All run, reads side by side and writes in order; `config` stands; the model is told of an unknown tool
iteration-limit:
  upstream: "`max_iteration` also counts tool runs, and one more call asks the model for a summary"
  masthand: It counts calls to the model. The answer lists what the tools found
mcp-addresses:
  upstream: An MCP connector reaches private addresses even when those are switched off
  masthand: The same check as for a model
mcp-protocol:
  upstream: Only protocol 2025-03-26. An unknown method and a failing tool are both -32603
  masthand: The client's version if it is known, -32601 and `isError`, as the MCP specification says
mcp-registered:
  upstream: A registered MCP tool needs a name, ignores its `parameters`, and fails if its output is not text
  masthand: The name defaults to the type, `parameters` lie under the call's arguments, and any output works
log-ties:
  upstream: The log tools list patterns, fields and values that tie in the order of a hash table
  masthand: Patterns in the order of their first line, the others by name
log-sampling:
  upstream: The log tools read the first documents of a range, and do not say so. A whole number with many values is left out
  masthand: Values are counted over the whole range, with such numbers in bins. A sample of lines is random, and says that it is one
log-patterns:
  upstream: A number of under four digits stays in a pattern until five different ones are seen, so one event has many patterns
  masthand: "[More is masked](../guides/logs.md#how-lines-are-grouped), so patterns are fewer and their text can differ"
log-empty:
  upstream: A range without documents is a 500, and a filter on a misspelt field is "no match" or that same 500
  masthand: An [answer that says why it is empty](../guides/logs.md#when-nothing-is-found), or a 400 that names the field
containers-in-store:
  upstream: A memory container makes indexes of its own in the cluster
  masthand: Its memories are in masthand's store. `index_prefix` only names the index in replies
container-answers:
  upstream: A session that exists is replaced, one that is only named is not made, a memory can be read through another container, and several mistakes are a 500
  masthand: An existing session is kept, a named one is made, a read through another container is a 404, and each mistake gets a 400 or 404, as in later releases
context-managers:
  upstream: A hook in lower case never fires, an agent's own manager runs twice, a top-level `context_management_name` is ignored, and deleting an unknown template is a 500
  masthand: Letter case does not matter, each runs once, the name is used, and deleting an unknown template is a 404
own-prompts:
  upstream: Planners and tools have upstream's default prompts, and mostly need a `response_filter` to read a reply
  masthand: They have masthand's, and read each provider's reply as it is
checked-drafts:
  upstream: A model's query, monitor or detector is handed back unchecked
  masthand: It is [checked, and the model may mend it once](tools.md#tools-that-use-a-model-or-the-web)
web-search:
  upstream: WebSearchTool refuses a private engine whatever the settings, follows any link, sends its credentials there and shows Google's key
  masthand: The engine and each page obey the connectors' rules. Only the engine is sent credentials, and no reply holds them
guardrail-verdicts:
  upstream: A judge that fails or is slow, or a search for stop words that fails, lets the call through
  masthand: The call waits for the verdict, and fails if there is none
guardrail-readings:
  upstream: A guardrail sees a body as it is sent, so an escape or a line break hides a word. The input's judge sees only `question`
  masthand: It sees [the text that its reader gets](models.md#guardrails), and the judge sees all that the caller sent
