//! Each format against the shapes in its provider's guide to tool use, with our own words in them.

use serde_json::{Value, json};

use super::*;

fn offer() -> ToolDefinition {
    let schema =
        json!({"type": "object", "properties": {"index": {"type": "string"}}, "additionalProperties": false});
    ToolDefinition { name: "count".into(), description: "Counts".into(), schema, strict: false }
}

fn offered(interface: Interface) -> Value {
    interface.provider().tool_members(&[interface.provider().tool(&offer())], true)
}

const USAGE: Option<Usage> = Some(Usage { input_tokens: 30, output_tokens: 7 });

/// Reads a reply that asks for `count` twice, and answers with one success and one failure.
fn answered(interface: Interface, reply: Value) -> Value {
    let response = interface.read(&reply).unwrap();
    let calls: Vec<_> =
        response.calls.iter().map(|call| format!("{} {}", call.name, call.arguments)).collect();
    assert_eq!(calls, [r#"count {"index":"a"}"#, r#"count {"index":"b"}"#]);
    assert_eq!((response.text.as_str(), response.usage, response.cut_short), ("Looking.", USAGE, None));
    let result = |call, output: &str, failed| ToolResult { call, output: output.to_owned(), failed };
    interface
        .provider()
        .results(&[result(&response.calls[0], "3", false), result(&response.calls[1], "closed", true)])
        .into()
}

#[test]
fn openai() {
    let function =
        json!({"name": "count", "description": "Counts", "parameters": offer().schema, "strict": false});
    assert_eq!(offered(Interface::OpenAi), json!({"tools": [{"type": "function", "function": function}]}));
    let call = |id, index| json!({"id": id, "type": "function", "function": {"name": "count", "arguments": json!({"index": index}).to_string()}});
    let message = json!({"role": "assistant", "content": "Looking.", "tool_calls": [call("call_1", "a"), call("call_2", "b")]});
    let reply = json!({
        "object": "chat.completion", "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls"}],
        "usage": {"prompt_tokens": 30, "completion_tokens": 7, "total_tokens": 37},
    });
    assert_eq!(
        answered(Interface::OpenAi, reply),
        json!([
            {"role": "tool", "tool_call_id": "call_1", "content": "3"},
            {"role": "tool", "tool_call_id": "call_2", "content": "closed"},
        ])
    );
}

#[test]
fn anthropic() {
    let tool = json!({"name": "count", "description": "Counts", "input_schema": offer().schema});
    assert_eq!(offered(Interface::Anthropic), json!({"tools": [tool]}));
    let call = |id, index| json!({"type": "tool_use", "id": id, "name": "count", "input": {"index": index}});
    let reply = json!({
        "type": "message", "role": "assistant", "stop_reason": "tool_use",
        "content": [{"type": "text", "text": "Looking."}, call("toolu_1", "a"), call("toolu_2", "b")],
        "usage": {"input_tokens": 30, "output_tokens": 7},
    });
    assert_eq!(
        answered(Interface::Anthropic, reply),
        json!([{"role": "user", "content": [
            {"type": "tool_result", "tool_use_id": "toolu_1", "content": "3"},
            {"type": "tool_result", "tool_use_id": "toolu_2", "content": "closed", "is_error": true},
        ]}])
    );
}

#[test]
fn bedrock_converse() {
    let tool = json!({"toolSpec": {"name": "count", "description": "Counts", "inputSchema": {"json": offer().schema}}});
    assert_eq!(offered(Interface::Bedrock), json!({"toolConfig": {"tools": [tool]}}));
    let call = |id, index| json!({"toolUse": {"toolUseId": id, "name": "count", "input": {"index": index}}});
    let reply = json!({
        "output": {"message": {"role": "assistant", "content": [{"text": "Looking."}, call("t1", "a"), call("t2", "b")]}},
        "stopReason": "tool_use", "usage": {"inputTokens": 30, "outputTokens": 7, "totalTokens": 37},
    });
    assert_eq!(
        answered(Interface::Bedrock, reply),
        json!([{"role": "user", "content": [
            {"toolResult": {"toolUseId": "t1", "content": [{"text": "3"}]}},
            {"toolResult": {"toolUseId": "t2", "content": [{"text": "closed"}]}},
        ]}])
    );
}

#[test]
fn gemini() {
    let parameters = json!({"type": "object", "properties": {"index": {"type": "string"}}});
    assert_eq!(
        offered(Interface::Gemini),
        json!({
            "tools": [{"functionDeclarations": [{"name": "count", "description": "Counts", "parameters": parameters}]}],
            "toolConfig": {"functionCallingConfig": {"mode": "AUTO"}},
        })
    );
    let call = |index| json!({"functionCall": {"name": "count", "args": {"index": index}}, "thoughtSignature": "c2ln"});
    let content = json!({"role": "model", "parts": [{"text": "Hmm.", "thought": true}, {"text": "Looking."}, call("a"), call("b")]});
    let reply = json!({
        "candidates": [{"content": content, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 30, "candidatesTokenCount": 7},
    });
    assert_eq!(Interface::Gemini.read(&reply).unwrap().message, content, "signatures go back as they came");
    assert_eq!(
        answered(Interface::Gemini, reply),
        json!([{"role": "user", "parts": [
            {"functionResponse": {"name": "count", "response": {"text": "3"}}},
            {"functionResponse": {"name": "count", "response": {"error": "closed"}}},
        ]}])
    );
}

fn assembled(interface: Interface, chunks: &[Value]) -> (String, Option<ModelResponse>) {
    let mut assembly = interface.provider().assembler();
    let words = chunks.iter().map(|chunk| assembly.add(chunk)).collect();
    (words, assembly.finish().map(|reply| interface.read(&reply).unwrap()))
}

#[test]
fn streams_come_together_unless_they_break_off() {
    let delta = |delta| json!({"choices": [{"index": 0, "delta": delta, "finish_reason": null}]});
    let openai = [
        delta(json!({"role": "assistant", "content": "Look"})),
        delta(json!({"content": "ing."})),
        delta(
            json!({"tool_calls": [{"index": 0, "id": "c", "type": "function", "function": {"name": "count", "arguments": ""}}]}),
        ),
        delta(json!({"tool_calls": [{"index": 0, "function": {"arguments": "{\"index\":"}}]})),
        delta(json!({"tool_calls": [{"index": 0, "function": {"arguments": "\"a\"}"}}]})),
        json!({"choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls"}]}),
        json!({"choices": [], "usage": {"prompt_tokens": 30, "completion_tokens": 7}}),
    ];
    let delta = |index, delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
    let anthropic = [
        json!({"type": "message_start", "message": {"content": [], "usage": {"input_tokens": 30, "output_tokens": 1}}}),
        json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}),
        delta(0, json!({"type": "text_delta", "text": "Looking."})),
        json!({"type": "content_block_start", "index": 1, "content_block": {"type": "tool_use", "id": "c", "name": "count", "input": {}}}),
        delta(1, json!({"type": "input_json_delta", "partial_json": "{\"index\":"})),
        delta(1, json!({"type": "input_json_delta", "partial_json": "\"a\"}"})),
        json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 7}}),
    ];
    for (interface, chunks) in [(Interface::OpenAi, openai), (Interface::Anthropic, anthropic)] {
        let (words, response) = assembled(interface, &chunks);
        let response = response.unwrap();
        assert_eq!((words.as_str(), response.text.as_str(), response.usage), ("Looking.", "Looking.", USAGE));
        assert_eq!(
            response.calls,
            [ToolCall::from_parts(&json!("c"), &json!("count"), &json!({"index": "a"}))]
        );
        assert_eq!(assembled(interface, &chunks[..5]).1, None);
    }
}

#[test]
fn a_streamed_turn_keeps_what_its_server_needs_back() {
    let signature = json!({"google": {"thought_signature": "c2ln"}});
    let call = json!({"id": "c", "type": "function", "extra_content": signature, "function": {"name": "count", "arguments": "{}"}});
    let chunks = [
        json!({"choices": [{"delta": {"role": "assistant", "reasoning_content": "I should "}}]}),
        json!({"choices": [{"delta": {"reasoning_content": "count."}}]}),
        json!({"choices": [{"delta": {"tool_calls": [call]}, "finish_reason": "stop"}]}),
    ];
    let (words, response) = assembled(Interface::OpenAi, &chunks);
    let message = response.unwrap().message;
    assert_eq!((words.as_str(), &message["reasoning_content"]), ("", &json!("I should count.")));
    assert_eq!(message["tool_calls"], json!([call]));
}

#[test]
fn a_reply_that_was_refused_filtered_or_cut_is_not_whole() {
    let anthropic = |reason| json!({"content": [{"type": "text", "text": "All is"}], "stop_reason": reason});
    let gemini = |reason| json!({"candidates": [{"finishReason": reason}]});
    let bedrock = |reason| json!({"output": {"message": {"content": []}}, "stopReason": reason});
    for (interface, reply, reason) in [
        (Interface::Anthropic, anthropic("refusal"), "refusal"),
        (Interface::Anthropic, anthropic("model_context_window_exceeded"), "model_context_window_exceeded"),
        (Interface::Gemini, gemini("RECITATION"), "RECITATION"),
        (Interface::Gemini, json!({"promptFeedback": {"blockReason": "SAFETY"}}), "SAFETY"),
        (Interface::Bedrock, bedrock("guardrail_intervened"), "guardrail_intervened"),
        (
            Interface::OpenAi,
            json!({"choices": [{"message": {"refusal": "No."}, "finish_reason": "stop"}]}),
            "refusal",
        ),
    ] {
        assert_eq!(interface.read(&reply).unwrap().cut_short.as_deref(), Some(reason));
    }
}

#[test]
fn blank_text_and_broken_arguments_are_not_sent_back() {
    let call = |input| json!({"toolUse": {"toolUseId": "t", "name": "count", "input": input}});
    let content = json!([{"text": "\n"}, call(json!("{\"index\": \"a"))]);
    let reply = json!({"output": {"message": {"content": content}}, "stopReason": "tool_use"});
    assert_eq!(Interface::Bedrock.read(&reply).unwrap().message["content"], json!([call(json!({}))]));
}

#[test]
fn a_borrowed_tool_is_made_fit_for_every_provider() {
    let schema = json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema", "type": "object",
        "properties": {"limit": {"type": ["integer", "null"]}, "sort": {"$ref": "#/$defs/Sort"}},
        "$defs": {"Sort": {"type": "string", "enum": ["asc", "desc"]}},
    });
    let tool = ToolDefinition { name: "logs.search".into(), description: " ".into(), schema, strict: false };
    let properties = json!({"limit": {"type": "integer", "nullable": true}, "sort": {"type": "string", "enum": ["asc", "desc"]}});
    assert_eq!(
        Interface::Gemini.provider().tool(&tool.portable(|name| name == "logs_search")),
        json!({"name": "logs_search_2", "description": "logs.search", "parameters": {"type": "object", "properties": properties}})
    );
}

#[test]
fn the_text_protocol_finds_its_object_among_prose() {
    let read = |text: &str| text::read(&json!({"response": text}));
    let response =
        read("Sure {so}:\n```json\n{\"action\": \"count\", \"action_input\": {\"index\": \"a\"}}\n```");
    assert_eq!(response.calls, [ToolCall::from_parts(&Value::Null, &json!("count"), &json!({"index": "a"}))]);
    assert_eq!(read("{\"final_answer\": \"two\nlines, \"quoted\"\"}").text, "two\nlines, \"quoted\"");
    let from_ollama =
        text::read(&json!({"model": "m", "response": "All is", "done": true, "done_reason": "length"}));
    assert_eq!((from_ollama.text.as_str(), from_ollama.cut_short.as_deref()), ("All is", Some("length")));
    assert_eq!(read("Set {\"a\": 1}.").text, "Set {\"a\": 1}.");
}

#[test]
fn another_format_is_an_error_and_not_an_empty_answer() {
    assert!(
        Interface::OpenAi.read(&json!({"content": []})).unwrap_err().message.contains("not in the format")
    );
}

#[test]
fn a_document_goes_to_each_provider_in_its_own_terms() {
    let document =
        json!({"type": "document", "source": {"type": "base64", "format": "markdown", "data": "SGk="}});
    let document = serde_json::from_value(document).unwrap();
    let block = |interface: Interface| interface.provider().media(&document, 0).unwrap();
    let [first, second] = [block(Interface::Bedrock), block(Interface::Bedrock)];
    assert_eq!(first["document"]["format"], "md");
    assert_ne!(first["document"]["name"], second["document"]["name"]);
    assert_eq!(
        block(Interface::Anthropic)["source"],
        json!({"type": "text", "media_type": "text/plain", "data": "Hi"})
    );
}

#[test]
fn a_draft_inside_the_reasoning_is_not_taken_for_the_reply() {
    let (dropped, meant) = (r#"{"final_answer": "No alerts."}"#, r#"{"action": "SearchAlertsTool"}"#);
    for written in [
        format!("\n<think>Perhaps {dropped}</think>\n{meant}"),
        format!("<reasoning>{dropped}</reasoning>{meant}"),
        format!("Perhaps {dropped}\n</think>\n\n{meant}"),
    ] {
        let reply = json!({"response": written});
        assert_eq!(text_of(&reply), meant);
        assert_eq!(text::read(&reply).calls[0].name, "SearchAlertsTool");
    }
    assert_eq!(text::without_reasoning(&format!("<think>Cut short after {dropped}")), "");
    assert_eq!(text::without_reasoning("It logs <think>a</think>."), "It logs <think>a</think>.");
}
