//! Typed output.

use tole_core::provider::Stop;
use tole_core::*;
use tole_testkit::{Scripted, Step};

use crate::support::*;

#[derive(Debug, PartialEq, serde::Deserialize, schemars::JsonSchema)]
struct Person {
    age: u8,
}

fn says(text: &str) -> Step {
    Step::text(text).usage(Usage::new(10, 1))
}

#[tokio::test(start_paused = true)]
async fn the_model_is_shown_its_mistake_whichever_link_answers() {
    let primary = Scripted::new([says(r#"{"age": 300}"#), Step::status(503)]);
    let reserve = Scripted::new(says("Sorry:\n```json\n{\"age\": 30}\n```"));
    let found = chained(&primary, &reserve).extract::<Person>("How old?").await.unwrap();
    assert_eq!((found.value, found.usage), (Person { age: 30 }, Usage::new(20, 2)));
    let view = &reserve.calls()[0].view;
    assert!(view.prompt().contains("300") && view.messages.len() == 3);
    assert_eq!(view.settings.output_schema.as_ref().unwrap().schema["required"][0], "age");
}

#[tokio::test(start_paused = true)]
async fn a_type_that_is_no_object_is_wrapped_in_one() {
    let (client, model) = bare(says(r#"{"value": [1, 2]}"#));
    assert_eq!(client.extract::<Vec<u8>>("Count.").await.unwrap().value, [1, 2]);
    assert_eq!(
        model.calls()[0].view.settings.output_schema.as_ref().unwrap().schema["type"],
        "object"
    );
}

#[tokio::test(start_paused = true)]
async fn a_failure_keeps_the_text_and_the_usage() {
    let cases = [
        (vec![says("} no {")], "} no {", 3, "in 3 tries"),
        (vec![says(r#"{"age": 3}"#).stop(Stop::OutputLimit)], r#"{"age": 3}"#, 1, "cut short"),
        (vec![says("thirty"), Step::status(400)], "thirty", 1, "LLM 400"),
    ];
    for (script, text, replies, message) in cases {
        let error = bare(script).0.extract::<Person>("How old?").await.unwrap_err();
        assert_eq!((&*error.text, error.usage), (text, Usage::new(10 * replies, replies)));
        assert!(error.to_string().contains(message), "{error}");
    }
}
