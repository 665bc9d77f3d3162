//! Signing in with tokens, which come from the stand-in, and with signatures from the environment.

use super::azurite::{Azurite, config, signature};
use super::front::{Front, Request, reply};
use crate::support::{Agent, Home, free_port, until};

#[test]
fn a_service_principal_outlasts_an_expired_secret_and_a_revoked_token() {
    let home = Home::new();
    let azurite = Azurite::start(&home);
    let front = Front::start(&azurite);
    azurite.copy(&home, 1, 7, 1);
    front.answer(|request| {
        let body = r#"{"error":"invalid_client","error_description":"hush-old has expired","error_codes":[7000222]}"#;
        request.rest.contains("client_secret=hush-old").then(|| reply(401, "", body))
    });
    home.write("secret", "hush-old\r\n");
    let authority = format!("http://127.0.0.1:{}/", front.port);
    let table =
        format!("tenant_id = 'firm'\nclient_id = 'app'\nclient_secret_file = 'secret'\nauthority_host = '{authority}'");
    let mut agent = home.agent(&[config(&home, front.port, &table), "--log.level=debug"]);
    agent.expect("source_error_info reason=credential", 1.0);
    assert!(agent.server.log().contains("the sign-in service answers 401 AADSTS7000222"), "{}", agent.server.log());

    home.write("secret", "hush-new");
    agent.expect("rows_succeeded_total", 7.0);
    let tokens = front.requests(Request::is_for_token);
    let last = tokens.last().unwrap();
    assert_eq!(last.target, "/firm/oauth2/v2.0/token");
    for field in ["client_id=app", "client_secret=hush-new", "grant_type=client_credentials", "storage.azure.com"] {
        assert!(last.rest.contains(field), "{field}");
    }
    azurite.copy(&home, 2, 10, 1);
    agent.expect("rows_succeeded_total", 17.0);
    assert_eq!(front.requests(Request::is_for_token).len(), tokens.len(), "a good token is kept");

    front.state().token += 1;
    azurite.copy(&home, 3, 100, 1);
    agent.expect("rows_succeeded_total", 117.0);
    agent.expect("row_errors_total", 3.0);
    assert!(!agent.server.log().contains("hush") && !agent.server.log().contains("token-"));
}

#[test]
fn a_managed_identity_asks_its_own_endpoint_past_any_proxy_and_renews_its_token_in_time() {
    let home = Home::new();
    let azurite = Azurite::start(&home);
    let front = Front::start(&azurite);
    azurite.copy(&home, 1, 7, 1);
    // A token is renewed in its last five minutes.
    front.state().lifetime = 302;
    let mut command = home.command(&["run", config(&home, front.port, "managed_identity = true\nclient_id = 'app'")]);
    command
        .env("IDENTITY_ENDPOINT", format!("http://127.0.0.1:{}/identity", front.port))
        .env("IDENTITY_HEADER", "hush");
    command.env("HTTP_PROXY", format!("http://127.0.0.1:{}", free_port())).env("NO_PROXY", "").env("no_proxy", "");
    let mut agent = Agent::start(command, home.path("agent.log"));
    agent.expect("rows_succeeded_total", 7.0);
    let asked = &front.requests(Request::is_for_token)[0];
    assert!(asked.target.starts_with("/identity?") && asked.target.contains("client_id=app"), "{}", asked.target);
    assert!(asked.rest.contains("metadata: true") && asked.rest.contains("x-identity-header: hush"));

    until("the renewal", true, || front.requests(Request::is_for_token).len() > 2);
    assert!(!agent.server.log().contains("cannot be read"), "{}", agent.server.log());

    front.answer(|request| request.is_for_token().then(|| reply(400, "", r#"{"error":"invalid_request"}"#)));
    agent.expect("source_error_info reason=credential", 1.0);
    front.answer(|_| None);
    agent.expect("source_up", 1.0);
}

#[test]
fn the_usual_variables_are_enough_and_a_secret_that_cannot_work_is_explained() {
    let home = Home::new();
    let azurite = Azurite::start(&home);
    let front = Front::start(&azurite);
    azurite.copy(&home, 1, 7, 1);
    let scan = |table: &str, variables: &[(&str, &str)]| {
        let mut command = home.command(&["scan", config(&home, front.port, table)]);
        let output = command.envs(variables.iter().copied()).output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    let principal = |port: u16| {
        let authority = format!("http://127.0.0.1:{port}");
        let ids = [("AZURE_TENANT_ID", "firm"), ("AZURE_CLIENT_ID", "app"), ("AZURE_CLIENT_SECRET", "hush")];
        scan("", &[&ids[..], &[("AZURE_AUTHORITY_HOST", &authority)]].concat())
    };
    let address = format!("http://127.0.0.1:{}/factory?{}", front.port, signature(&home, "rl", "2099-01-01T00:00:00Z"));
    home.write("empty", "\n");
    home.write("key", "AccountName=factory;AccountKey=hush");
    for (said, wanted) in [
        (principal(front.port), "partial"),
        (scan("", &[("AZURE_STORAGE_SAS_TOKEN", &address)]), "partial"),
        (principal(free_port()), "the sign-in service does not answer: Connection refused"),
        (scan("sas_file = 'empty'", &[]), "is empty: write the secret in it"),
        (scan("key_file = 'key'", &[]), "not in the form that Azure gives"),
    ] {
        assert!(said.contains(wanted) && !said.contains("hush") && !said.contains("sig="), "{wanted}: {said}");
    }
}
