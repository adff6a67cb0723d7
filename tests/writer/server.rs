//! An OpenAI-compatible server, and its faults.

use std::process::Command;
use std::sync::{Arc, Barrier};
use std::time::{Duration, SystemTime};

use gr::plugin::{Prompt, Reply};
use gr::writer::{WriterSettings, leaves_this_machine};
use serde_json::json;

use super::mock::{Mock, Response, completion, echo, failure, http};
use super::{answer, check_refused, named, numbered, open, prompt};

/// Checks that one fault costs one more request, and returns the time between the two.
#[track_caller]
fn check_retried(fault: fn() -> Response) -> Duration {
    let mock = Mock::start(move |number, request| if number == 0 { fault() } else { echo(request) });
    let replies = answer(&WriterSettings { timeout: 2.0, ..mock.settings.clone() }, &[prompt("otter")]).unwrap();
    let requests = mock.requests();
    assert_eq!((replies[0].text.as_str(), requests.len()), ("OTTER", 2));
    requests[1].arrived - requests[0].arrived
}

#[test]
fn a_request_carries_the_prompt_and_its_sampling() {
    let mock = Mock::start(|_, _| completion("- a", "length"));
    let replies = answer(&mock.settings, &[Prompt { temperature: 0.5, seed: (1 << 40) + 9, ..prompt("otter") }]);
    assert_eq!(replies.unwrap(), [Reply { text: "- a".into(), cut_off: true }]);
    let messages = json!([{"role": "user", "content": "otter"}]);
    let expected = json!({"model": "tiny", "messages": messages, "temperature": 0.5, "seed": 9, "max_tokens": 20});
    assert_eq!(mock.requests()[0].body, expected);
}

#[test]
fn requests_run_together_and_replies_keep_their_order() {
    let all_four = Barrier::new(4);
    let mock = Mock::start(move |_, request| {
        all_four.wait();
        echo(request)
    });
    let settings = WriterSettings { concurrency: Some(4), timeout: 10.0, retries: 0, ..mock.settings };
    for (number, reply) in answer(&settings, &numbered(40)).unwrap().iter().enumerate() {
        assert_eq!(reply.text, format!("PROMPT {number}"));
    }
}

fn together(mocks: &[Mock]) -> WriterSettings {
    named(&mocks.iter().filter_map(|mock| mock.settings.name.clone()).collect::<Vec<_>>().join(","))
}

#[test]
fn several_servers_write_at_once() {
    let both_full = Arc::new(Barrier::new(4));
    let mocks = [both_full.clone(), both_full].map(|both_full| {
        Mock::start(move |_, request| {
            both_full.wait();
            echo(request)
        })
    });
    let settings = WriterSettings { concurrency: Some(2), timeout: 10.0, retries: 0, ..together(&mocks) };
    for (number, reply) in answer(&settings, &numbered(40)).unwrap().iter().enumerate() {
        assert_eq!(reply.text, format!("PROMPT {number}"));
    }
    assert_eq!(mocks.map(|mock| mock.requests().len()), [20, 20]);
}

#[test]
fn a_server_that_keeps_failing_leaves_its_prompts_to_the_others() {
    let mocks = [Mock::start(|_, _| failure("503 Service Unavailable", "")), Mock::start(|_, request| echo(request))];
    let settings = WriterSettings { concurrency: Some(2), retries: 0, ..together(&mocks) };
    assert!(answer(&settings, &numbered(20)).unwrap().iter().all(|reply| reply.text.starts_with("PROMPT")));
    assert_eq!(mocks.map(|mock| mock.requests().len()), [2, 20]);
}

#[test]
fn every_server_must_have_the_same_model() {
    let mocks = [["tiny"], ["other"]].map(|models| Mock::with_models(&models, |_, request| echo(request)));
    check_refused(&together(&mocks), r#"it has no model "tiny""#);
}

#[test]
fn retry_after_is_honoured_in_seconds() {
    assert!(check_retried(|| http("429 Too Many Requests\r\nretry-after: 1", "")) >= Duration::from_secs(1));
}

#[test]
fn retry_after_is_honoured_as_a_date() {
    let waited = check_retried(|| {
        let date = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(2));
        http(&format!("503 Service Unavailable\r\nretry-after: {date}"), "")
    });
    assert!(waited >= Duration::from_secs(1));
}

#[test]
fn a_server_error_is_retried() {
    check_retried(|| failure("500 Internal Server Error", "out of memory"));
}

#[test]
fn a_hang_is_retried() {
    check_retried(|| Response::Hang);
}

#[test]
fn a_truncated_body_is_retried() {
    check_retried(|| Response::Raw("HTTP/1.1 200 OK\r\ncontent-length: 900\r\n\r\n{\"choices\": [".into()));
    check_retried(|| http("200 OK", "{\"choices\": ["));
}

#[test]
fn a_huge_reply_is_not_taken() {
    check_retried(|| completion(&"x".repeat(5 << 20), "stop"));
}

#[test]
fn retries_run_out() {
    let mock = Mock::start(|_, _| failure("500 Internal Server Error", "out of memory"));
    let error = answer(&WriterSettings { retries: 1, ..mock.settings.clone() }, &numbered(1)).unwrap_err();
    assert!(error.to_string().contains("500 Internal Server Error: out of memory"), "{error}");
    assert_eq!(mock.requests().len(), 2);
}

#[test]
fn a_refusal_is_final() {
    for status in ["400 Bad Request", "401 Unauthorized", "404 Not Found"] {
        let mock = Mock::start(move |_, _| failure(status, "no"));
        check_refused(&mock.settings, status);
        assert_eq!(mock.requests().len(), 1);
    }
}

#[test]
fn a_redirect_is_not_followed() {
    let elsewhere = Mock::start(|_, request| echo(request));
    let status = format!("307 Moved\r\nlocation: {}/chat/completions", elsewhere.settings.name.as_ref().unwrap());
    check_refused(&Mock::start(move |_, _| http(&status, "")).settings, "redirects");
    assert!(elsewhere.requests().is_empty());
}

#[test]
fn one_prompt_over_the_context_gets_an_empty_reply() {
    let mock = Mock::start(|_, request| match request.text() {
        "prompt 1" => failure("400 Bad Request", "This model's maximum context length is 8 tokens."),
        _ => echo(request),
    });
    let texts: Vec<_> = answer(&mock.settings, &numbered(3)).unwrap().into_iter().map(|reply| reply.text).collect();
    assert_eq!(texts, ["PROMPT 0", "", "PROMPT 2"]);
}

/// Runs itself again in a process of its own, since threads share their environment.
#[test]
fn the_environment_gives_a_key_that_is_never_shown_and_no_proxy_for_loopback() {
    const KEY: &str = "sk-very-secret";
    const WRONG_KEY: &str = "sk-wrong";
    if std::env::var("OPENAI_API_KEY").as_deref() != Ok(KEY) {
        let proxy = Mock::start(|_, request| echo(request));
        for own_key in [KEY, WRONG_KEY, ""] {
            let output = Command::new(std::env::current_exe().unwrap())
                .args(["--exact", std::thread::current().name().unwrap(), "--nocapture"])
                .envs([("GR_WRITER_KEY", own_key), ("OPENAI_API_KEY", KEY), ("NO_PROXY", ""), ("no_proxy", "")])
                .env("HTTP_PROXY", proxy.settings.name.as_ref().unwrap())
                .output()
                .unwrap();
            let shown = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
            assert!(shown.contains(" 1 passed") && !shown.contains(KEY), "{shown}");
        }
        return;
    }
    let own_key = std::env::var("GR_WRITER_KEY").unwrap();
    if own_key == WRONG_KEY {
        let error = open(&Mock::start(|_, request| echo(request)).settings, "replies".as_ref()).err().unwrap();
        let message = format!("{error:#}");
        return assert!(message.contains("401") && !message.contains(WRONG_KEY), "{message}");
    }
    for status in ["401 Unauthorized", "400 Bad Request"] {
        let mock = Mock::start(move |_, request| failure(status, &request.head));
        assert!(!check_refused(&mock.settings, status).contains(KEY));
        assert_eq!(mock.requests()[0].head.contains(&format!("authorization: Bearer {KEY}")), own_key == KEY);
    }
}

#[test]
fn a_url_with_a_secret_is_refused_and_not_repeated() {
    let url = Mock::start(|_, request| echo(request)).settings.name.unwrap();
    for name in [url.replace("://", "://me:hunter2@"), format!("{url}?key=hunter2")] {
        assert!(!check_refused(&named(&name), "GR_WRITER_KEY").contains("hunter2"));
    }
}

#[test]
fn the_model_must_be_listed_or_the_only_one() {
    let mock = Mock::with_models(&["small", "large:latest"], |_, request| echo(request));
    let wanting = |model: &str| WriterSettings { model: Some(model.into()), ..mock.settings.clone() };
    check_refused(&mock.settings, "it has 2 models");
    check_refused(&wanting("medium"), r#"["small", "large:latest"]"#);
    check_refused(&named(mock.settings.name.as_ref().unwrap().trim_end_matches("/v1")), "ends in /v1");
    assert_eq!(open(&wanting("large"), "replies".as_ref()).unwrap().identity(), "the model large at localhost");
}

#[test]
fn a_server_that_does_not_answer_is_bad_input() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let settings = named(&format!("http://{}/v1", silent.local_addr().unwrap()));
    check_refused(&WriterSettings { timeout: 0.1, ..settings }, "server is running");
}

/// These names are only parsed.
#[test]
fn only_loopback_stays_on_this_machine() {
    for name in ["http://127.0.0.1:80/v1", "HTTP://LocalHost/v1", "http://[::1]:1", "https://127.9.9.9", "a/model"] {
        assert!(!leaves_this_machine(name), "{name}");
    }
    let hosts =
        ["a.example", "localhost.example", "127.0.0.1.example", "127.0.0.1@a.example", "a.example/localhost", "["];
    for host in hosts {
        assert!(leaves_this_machine(&format!("http://{host}")), "{host}");
        assert!(leaves_this_machine(&format!("http://127.0.0.1/v1,http://{host}")), "{host}");
    }
    assert!(!leaves_this_machine("http://127.0.0.1:1/v1, http://localhost:2/v1"));
}
