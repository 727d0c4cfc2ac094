//! Describing endpoints. Vendors' addresses are compared as values and never called.

use tole_vendors::{AnthropicProvider, Quirks, Reasoning, TargetError, VENDORS};

use super::*;

#[test]
fn a_base_url_works_as_people_paste_it() {
    use Style::{Anthropic, Gemini, OpenAI, Responses};
    let gemini = "/v1beta/models/model:streamGenerateContent?alt=sse";
    for (style, pasted, path) in [
        (OpenAI, "", "/v1/chat/completions"),
        (OpenAI, "/ \n", "/v1/chat/completions"),
        (OpenAI, "/api/v4//#top", "/api/v4/chat/completions"),
        (OpenAI, "/chat/completions/", "/chat/completions"),
        (OpenAI, "/d/x/chat/completions?api-version=1", "/d/x/chat/completions?api-version=1"),
        (Responses, "?a=b", "/v1/responses?a=b"),
        (Anthropic, "/v1/messages", "/v1/messages"),
        (Anthropic, "/api/anthropic", "/api/anthropic/v1/messages"),
        (Gemini, "", gemini),
        (Gemini, "/v1beta/models/", gemini),
        (Gemini, "/v1beta/models/old:generateContent?alt=json", gemini),
    ] {
        let target =
            Target { base_url: format!("HTTP://me:pw@[::1]:80{pasted}"), ..offline(style) };
        assert_eq!(target.url().unwrap(), format!("http://[::1]:80{path}"));
    }
    let odd = Target { model: "models/../x?y".into(), ..offline(Gemini) };
    assert!(odd.url().unwrap().ends_with("/models/..%2Fx%3Fy:streamGenerateContent?alt=sse"));
}

#[test]
fn mistakes_are_refused_up_front_and_quote_no_secret() {
    type Edit = fn(&mut Target);
    let cases: &[(Edit, &str)] = &[
        (|t| t.base_url.clear(), "`base_url` is empty"),
        (|t| t.base_url = "localhost:8080/hunter2".into(), "does not begin with"),
        (|t| t.base_url = "http://me:hunter2@a b".into(), "not a valid URL"),
        (|t| t.base_url = "http://localhost:99999".into(), "port"),
        (|t| t.base_url = "http://localhost/v1/messages".into(), "set `style` to \"anthropic\""),
        (|t| t.base_url = "https://api.groq.com".into(), "GROQ_API_KEY"),
        (|t| t.model = " ".into(), "`model` is empty"),
        (|t| t.api_key = "hunter2\nx".into(), "API key holds"),
        (|t| t.api_key = "“hunter2”".into(), "API key holds"),
        (|t| t.wire.headers.push(("Key: hunter2".into(), String::new())), "name of header 1"),
        (|t| t.wire.headers.push(("X".into(), "hunter2\r\nY: z".into())), "value of header `x`"),
        (|t| t.wire.headers.push(("Content-Length".into(), "1".into())), "written by the provider"),
        (|t| _ = t.wire.extra_body.insert("messages".into(), json!([])), "written by the provider"),
        (|t| t.wire.temperature = Some(f64::NAN), "`temperature` must be"),
        (|t| t.wire.timeouts.idle_timeout = Default::default(), "`idle_timeout` must be"),
        (|t| t.wire.vendor = Some("acme".into()), "one of openai, anthropic"),
    ];
    for (edit, expected) in cases {
        let mut target = offline(Style::OpenAI);
        edit(&mut target);
        let error = target.clone().connect(&HttpClient::default()).expect_err(expected);
        assert!(error.to_string().contains(expected), "{error}");
        assert!(!format!("{error} {error:?} {target:?}").contains("hunter2"), "{error}");
    }
}

#[test]
fn known_vendors_are_found_by_name_and_by_host() {
    for vendor in VENDORS {
        let target =
            Target::known(&format!("{}/east-1/model", vendor.name.to_uppercase()), "key").unwrap();
        assert!(!target.url().unwrap().contains(['{', '}']));
        assert_eq!(connect(target.clone()).info().vendor, vendor.name);
        let by_host = connect(Target { wire: Default::default(), ..target });
        assert_eq!(by_host.info().vendor == vendor.name, vendor.needs_key(), "{}", vendor.name);
    }
    let azure = Target::known("azure/acme/gpt", "key").unwrap();
    assert_eq!(azure.url().unwrap(), "https://acme.openai.azure.com/openai/v1/chat/completions");
    assert_eq!(Target::known("openrouter/meta/llama", "key").unwrap().model, "meta/llama");
    for name in ["azure/gpt", "azure/other.test?/gpt"] {
        let form = TargetError::ModelForm("azure/RESOURCE/MODEL".into());
        assert_eq!(Target::known(name, "key").unwrap_err(), form);
    }
    let at = |base_url: &str| Target {
        base_url: base_url.into(),
        api_key: "key".into(),
        ..offline(Style::OpenAI)
    };
    assert_eq!(
        at("https://api.groq.com").url().unwrap(),
        "https://api.groq.com/openai/v1/chat/completions"
    );
    assert_eq!(connect(at("https://api.groq.com.test")).info().vendor, "api.groq.com.test");
}

#[test]
fn an_origin_is_stable_and_tells_accounts_apart() {
    let origin = |edit: fn(&mut Target)| {
        let mut target = offline(Style::OpenAI);
        edit(&mut target);
        connect(target).info().origin.as_str().to_owned()
    };
    let plain = origin(|_| {});
    assert_eq!(plain, "openai/127.0.0.1:1/model#a9aa1b92fa48");
    assert_eq!(plain, origin(|t| t.base_url += "/v1/"));
    assert_eq!(plain, origin(|t| t.wire.stream = false));
    assert_ne!(plain, origin(|t| t.base_url += "/v2"));
    assert_ne!(plain, origin(|t| t.api_key = "key".into()));
}

#[test]
fn settings_read_as_people_write_them() {
    assert_eq!(serde_json::from_str::<Style>(r#""OpenAI""#).unwrap(), Style::OpenAI);
    assert_eq!(json!(Style::ALL), json!(["openai", "responses", "anthropic", "gemini"]));
    assert!("claude".parse::<Style>().unwrap_err().to_string().contains("use openai"));
    let levels: [Reasoning; 2] = serde_json::from_str(r#"["High", 2000]"#).unwrap();
    assert_eq!(levels, [Reasoning::High, Reasoning::Budget(2000)]);
    assert_eq!(serde_json::from_str::<Quirks>("{}").unwrap(), Quirks::NONE);
}

#[tokio::test]
async fn a_named_provider_speaks_its_own_style() {
    let server = Server::start(Step::text("Hi"));
    let provider =
        AnthropicProvider::new(target(&server, Style::default()), &HttpClient::default());
    ask(&provider.unwrap()).await.unwrap();
    assert_eq!(server.requests()[0].path(), "/v1/messages");
}
