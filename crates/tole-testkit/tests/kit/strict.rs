//! Each rule is shown by one change to a tool conversation that the server accepts.

use serde_json::{Value, json};
use tole_testkit::WireStyle::{Anthropic, Chat, Gemini, Responses};
use tole_testkit::{Dialect, Server, Step, WireStyle};

use crate::client::{ask, hello, request, send};

fn start(dialect: Dialect) -> Server {
    let step = Step::call("f", "{}").and_call("f", json!({"a": 1})).reasoning("Hm.");
    Server::builder().strict().dialect(dialect).start(step).unwrap()
}

/// A prompt, the server's own reply of two calls, and their results.
async fn conversation(server: &Server, style: WireStyle) -> Value {
    let reply = ask(server, style, false).await.json();
    let schema = json!({"type": "object", "properties": {"a": {"type": "number"}}});
    let function = json!({"name": "f", "parameters": schema});
    let (history, added, tool) = match style {
        Chat => {
            let mut message = reply["choices"][0]["message"].clone();
            message.as_object_mut().unwrap().remove("refusal");
            let result = |at: usize| json!({"role": "tool", "tool_call_id": message["tool_calls"][at]["id"], "content": "ok"});
            (
                "messages",
                json!([message, result(0), result(1)]),
                json!({"type": "function", "function": function}),
            )
        }
        Responses => {
            let items = &reply["output"];
            let result = |at: usize| json!({"type": "function_call_output", "call_id": items[at]["call_id"], "output": "ok"});
            let tool = json!({"type": "function", "name": "f", "parameters": schema});
            ("input", json!([items[0], items[1], items[2], result(1), result(2)]), tool)
        }
        Anthropic => {
            let blocks = &reply["content"];
            let result = |at: usize| json!({"type": "tool_result", "tool_use_id": blocks[at]["id"], "content": "ok"});
            let results = json!({"role": "user", "content": [result(1), result(2)]});
            let added = json!([{"role": "assistant", "content": blocks}, results]);
            ("messages", added, json!({"name": "f", "input_schema": schema}))
        }
        _ => {
            let result = json!({"functionResponse": {"name": "f", "response": {"output": "ok"}}});
            let added = json!([reply["candidates"][0]["content"], {"role": "user", "parts": [result, result]}]);
            ("contents", added, json!({"functionDeclarations": [function]}))
        }
    };
    let mut body = hello(style);
    body[history].as_array_mut().unwrap().extend(added.as_array().unwrap().clone());
    body["tools"] = json!([tool]);
    if style == Anthropic {
        body["thinking"] = json!({"type": "enabled", "budget_tokens": 1024});
    }
    body
}

/// Applies `POINTER=JSON` (set), `POINTER+JSON` (insert), `POINTER` (remove) or `POINTER<POINTER` (copy).
fn change(body: &mut Value, edit: &str) {
    let (pointer, rest) = edit.split_at(edit.find(['=', '+', '<']).unwrap_or(edit.len()));
    let value = match rest.split_at_checked(1) {
        Some(("<", source)) => body.pointer(source).cloned(),
        Some((_, text)) => Some(serde_json::from_str(text).unwrap()),
        None => None,
    };
    let (parent, key) = pointer.rsplit_once('/').unwrap();
    match (body.pointer_mut(parent).expect(edit), value) {
        (Value::Array(items), Some(value)) => items.insert(key.parse().unwrap(), value),
        (Value::Array(items), None) => drop(items.remove(key.parse().unwrap())),
        (object, Some(value)) => object[key] = value,
        (object, None) => drop(object.as_object_mut().unwrap().remove(key).expect(edit)),
    }
}

/// Each line of `rules` is edits joined by ` & `, then ` => ` and words of the rejection, or `ok`.
async fn check(style: WireStyle, dialect: Dialect, rules: &str) {
    let server = start(dialect);
    let good = conversation(&server, style).await;
    assert_eq!(
        send(&server, request(style, false, good.clone())).await.status,
        200,
        "{:?}",
        server.rejections()
    );
    let view = server.requests()[1].view().clone();
    assert_eq!((view.messages.len(), view.tool_results()[1].content.as_str()), (4, "ok"));
    assert_eq!(view.tools, ["f"]);
    for rule in rules.trim().lines() {
        let (edits, words) = rule.trim().split_once(" => ").unwrap();
        let mut body = good.clone();
        edits.split(" & ").for_each(|edit| change(&mut body, edit));
        let reply = send(&server, request(style, false, body)).await;
        let as_expected = match words {
            "ok" => reply.status == 200,
            _ => (400..500).contains(&reply.status) && reply.body.contains(words),
        };
        assert!(as_expected, "{rule}: {reply:?}");
    }
}

#[tokio::test]
async fn chat() {
    let rules = r#"
        /model => model: Field required
        /messages=[] => At least one message
        /messages/3 => no result straight after
        /messages/1 => answers no preceding
        /messages/3+{"role":"user","content":"x"} => no result straight after
        /messages/1/tool_calls/1/id</messages/1/tool_calls/0/id => Duplicate
        /messages/1/tool_calls/0/id="" => has no id
        /messages/1/tool_calls=[] => is empty
        /messages/1/tool_calls/0/function/arguments={} => must be a string
        /messages/0/role="developer" => Invalid value
        /messages/0/content => string or a list
        /stream_options={} => only allowed
        /temperature=2.5 => range
        /tools/0/function => tools.function.name
        /tools/0/function/name="a.b" => Invalid tool name
        /tools/1</tools/0 => unique
        /tool_choice={"function":{"name":"g"}} => not in tools
        /tools/0/function/parameters/type="array" => root must be
        /tools/0/function/strict=true => additionalProperties
        /tools/0/function/strict=true & /tools/0/function/parameters/additionalProperties=false => lacks 'a'
        /max_tokens=5 & /anything=1 => ok"#;
    check(Chat, Dialect::Generic, rules).await;
}

#[tokio::test]
async fn chat_dialects() {
    let id = |id: &str| {
        format!(r#"/messages/1/tool_calls/0/id="{id}" & /messages/2/tool_call_id="{id}""#)
    };
    let openai = r#"
        /max_tokens=5 => unsupported_parameter
        /max_tokens=5 & /model="gpt-4o" => ok
        /max_completion_tokens=5 & /messages/0/role="developer" => ok
        /temperature=0 & /model="gpt-5" => not supported
        /thinking={} => Unknown parameter
        /tools=[] => empty array
        /tools & /tool_choice="auto" => only allowed"#;
    let (longest, long) = (id(&"x".repeat(40)), id(&"x".repeat(41)));
    check(Chat, Dialect::OpenAi, &format!("{openai}\n{longest} => ok\n{long} => too long")).await;
    let mistral = r#"
        /messages/1/reasoning_content="x" => Extra inputs
        /max_completion_tokens=5 => Extra inputs
        /messages/4+{"role":"user","content":"x"} => after role 'tool'
        /messages/4+{"role":"assistant","content":"x"} => last role"#;
    check(Chat, Dialect::Mistral, &format!("{mistral}\n{} => 3280", id("call_1234"))).await;
    let groq = r#"
        /messages/1/reasoning_content="x" => reasoning_content
        /messages/0/content=[{"type":"text","text":"x","cache_control":{}}] => cache_control
        /thinking={} => Unknown parameter"#;
    check(Chat, Dialect::Groq, groq).await;
    let deepseek = r#"
        /messages/1/reasoning_content => must be passed back
        /messages/1/reasoning_content=" " => ok
        /messages/1/reasoning_content & /thinking={"type":"disabled"} => ok
        /tool_choice="required" => does not support"#;
    check(Chat, Dialect::DeepSeek, deepseek).await;
}

#[tokio::test]
async fn responses() {
    let rules = r#"
        /max_tokens=5 => Unknown parameter
        /stream_options={"include_usage":true} => Unknown parameter
        /previous_response_id="resp_1" => previous_response_not_found
        /input/5 => no result straight after
        /input/3 => answers no preceding
        /input/1/encrypted_content="x" => invalid_encrypted_content
        /input/1/id="rs_1" => invalid_encrypted_content
        /input/1/encrypted_content => not persisted
        /input/1/summary => summary
        /input/2+{"role":"user","content":"x"} => required following item
        /input/2/id="call_1" => begins with
        /input/2/arguments={} => must be a string
        /input/0/role="tool" => Invalid value
        /input/0/content=[{"type":"text","text":"x"}] => input_text
        /tools/0/name => tools.name
        /input/2/id & /input/3/id & /input/1 => ok"#;
    let long =
        format!(r#"/input/2/call_id="{}" & /input/4/call_id</input/2/call_id"#, "x".repeat(65));
    check(Responses, Dialect::Generic, &format!("{rules}\n{long} => too long")).await;
}

#[tokio::test]
async fn anthropic() {
    let rules = r#"
        /max_tokens => max_tokens: Field required
        /stream_options={} => Extra inputs
        /messages/0/role="system" => Invalid value
        /messages/1+{"role":"system","content":"x"} => ok
        /messages/0/content=[] => non-empty
        /messages/1/content/1+{"type":"text","text":" "} => non-whitespace
        /messages/3+{"role":"assistant","content":"x"} => must end with a user
        /messages/1/content/0/thinking="Edited." => Invalid `signature`
        /messages/1/content/0+{"type":"redacted_thinking","data":"x"} => Invalid `data`
        /messages/1/content/0 => Expected `thinking`
        /messages/1/content/0 & /thinking => ok
        /messages/1/content/1/input="{}" => should be an object
        /messages/1/content/1/id="f:0" & /messages/2/content/0/tool_use_id="f:0" => pattern
        /messages/3</messages/1 & /messages/4</messages/2 => must be unique
        /messages/2/content/1 => no result straight after
        /messages/2/content/0+{"type":"text","text":"x"} => no result straight after
        /messages/3</messages/2 & /messages/2/content/1 & /messages/3/content/0 => the one message
        /messages/2/content/0/content="" & /messages/2/content/0/is_error=true => cannot be empty
        /tools/0/input_schema/type => input_schema
        /cache_control={} & /tools/0/cache_control={} & /messages/1/content/1/cache_control={} & /messages/2/content/0/cache_control={} & /messages/2/content/1/cache_control={} => maximum of 4
        /thinking/budget_tokens=5 => at least 1024
        /max_tokens=1024 => must be greater
        /tool_choice={"type":"any"} => forces tool use
        /temperature=0.5 => only be set to 1
        /temperature=1.5 & /thinking => range"#;
    check(Anthropic, Dialect::Generic, rules).await;
    let mut unversioned = request(Anthropic, false, hello(Anthropic));
    unversioned.headers_mut().remove("anthropic-version");
    assert!(send(&start(Dialect::Generic), unversioned).await.body.contains("header is required"));
}

#[tokio::test]
async fn gemini() {
    let rules = r#"
        /stream=true => Unknown name
        /generationConfig={"max_tokens":5} => Unknown name
        /generation_config={"max_output_tokens":5} => ok
        /contents=[] => not specified
        /contents/1/role="assistant" => Invalid value
        /contents/0/parts=[] => must not be empty
        /contents/1/parts/1/thoughtSignature => missing a thought_signature
        /contents/1/parts/1/thoughtSignature="abcd" => Corrupted
        /contents/1/parts/1/thoughtSignature="skip_thought_signature_validator" => ok
        /contents/1/parts/1/thoughtSignature & /contents/3</contents/0 => ok
        /contents/1/parts/1/functionCall/args="{}" => must be an object
        /contents/2/parts/0/functionResponse/response="ok" => must be an object
        /contents/2/parts/0/functionResponse/name="g" => for each call
        /contents/2/parts/1 & /contents/3</contents/2 => for each call
        /contents/0 => immediately after a user
        /tools/0/functionDeclarations/0/parameters/properties/a/const=1 => Unknown name
        /tools/0/functionDeclarations/0/parameters/type=["object"] => is a list
        /tools/0/functionDeclarations/0/parametersJsonSchema={} => must not be set
        /tools/0/functionDeclarations/0={"name":"g","parametersJsonSchema":{"const":1}} => ok"#;
    check(Gemini, Dialect::Generic, rules).await;
}

#[tokio::test]
async fn reasoning_of_another_server_is_foreign() {
    let (one, other) = (start(Dialect::Generic), start(Dialect::Generic));
    for (style, words) in [(Responses, "verified"), (Anthropic, "signature"), (Gemini, "Corrupted")]
    {
        let reply = send(&other, request(style, false, conversation(&one, style).await)).await;
        assert!(reply.status == 400 && reply.body.contains(words), "{reply:?}");
    }
}
