use crate::client::{UPGRADE, get, port};
use crate::stage::{Stage, any_port};
use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use serde_json::json;
use spikeloop::web::DashboardSettings;
use std::cell::RefCell;

#[test]
fn loopback_refuses_foreign_hosts_and_origins() {
    let stage = Stage::new(&any_port());
    let port = port(stage.live.dashboard.as_ref().unwrap().url());
    let own = format!("127.0.0.1:{port}");
    for (host, origin, is_admitted) in [
        (&*own, None, true),
        (&own, Some(&*format!("http://{own}")), true),
        ("localhost:9000", Some("http://localhost:9000"), true),
        ("[::1]:9000", None, true),
        ("other.example", None, false),
        ("other.example", Some("http://other.example"), false),
        ("127.0.0.1.other.example", None, false),
        ("localhost.other.example", None, false),
        (&own, Some("http://other.example"), false),
        (&own, Some("http://127.0.0.1:1"), false),
        (&own, Some("null"), false),
    ] {
        let origin = origin.map(|origin| format!("Origin: {origin}\r\n")).unwrap_or_default();
        let headers = format!("Host: {host}\r\n{origin}");
        let statuses = [get(port, "/", &headers).0, get(port, "/socket", &format!("{headers}{UPGRADE}")).0];
        assert_eq!(statuses, if is_admitted { [200, 101] } else { [403; 2] }, "{headers}");
    }
}

#[test]
fn another_address_needs_its_token() {
    let stage = Stage::new(&DashboardSettings { address: "0.0.0.0:0".into(), token: None });
    let url = stage.live.dashboard.as_ref().unwrap().url();
    let (_, token) = url.split_once("?token=").unwrap();
    assert_eq!(token.len(), 32);
    let wrong = [
        String::new(),
        "?token=".into(),
        format!("?token={}", &token[..31]),
        format!("?token={}", "g".repeat(32)),
    ];
    for (query, expected) in
        wrong.map(|query| (query, [401; 2])).into_iter().chain([(format!("?token={token}"), [200, 101])])
    {
        let statuses = [("/", ""), ("/socket", UPGRADE)].map(|(path, upgrade)| {
            get(port(url), &format!("{path}{query}"), &format!("Host: rig-3:7878\r\n{upgrade}")).0
        });
        assert_eq!(statuses, expected, "{query}");
    }
}

#[test]
fn bad_settings_name_their_remedy() {
    let refusal = |address: &str, token: Option<&str>| {
        let settings = DashboardSettings { address: address.into(), token: token.map(str::to_owned) };
        settings.validate().err().map(|error| error.to_string())
    };
    assert!(refusal("7878", None).unwrap().contains("127.0.0.1:7878"));
    assert!(refusal("0.0.0.0:7878", Some("short")).unwrap().contains("16 to 128"));
    assert!(refusal("0.0.0.0:7878", Some("long enough & not plain")).is_some());
    assert_eq!(
        [refusal("none", None), refusal("localhost:80", None), refusal("[::1]:80", None)],
        [None, None, None]
    );
}

#[test]
fn damaged_requests_are_refused_and_the_page_goes_on() {
    let stage = Stage::new(&any_port());
    let page = RefCell::new(stage.page());
    let whole = json!({ "act": { "type": "exclude", "channel": "A-003", "excluded": true } }).to_string();
    let damage = (0..whole.len(), prop::option::of("[\\[{\"#~é]{1,200}"));
    let outcome = TestRunner::deterministic().run(&damage, |(at, inserted)| {
        let damaged = inserted
            .map_or(whole[..at].to_owned(), |inserted| format!("{}{inserted}{}", &whole[..at], &whole[at..]));
        prop_assert!(page.borrow_mut().ask(&damaged).is_some(), "{}", damaged);
        Ok(())
    });
    outcome.unwrap();
    let mut page = page.into_inner();
    page.until("the channels are known", |model| !model["session"]["recording"].is_null());
    assert_eq!(page.ask(&whole), None);
}
