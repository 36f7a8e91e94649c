//! Who may reach the daemon, and what each key allows.

use serde_json::json;
use voicegate::server::{AudioSocket, Config, Daemon};

use crate::support::deployment::Deployment;
use crate::support::process::{Served, run};
use crate::support::web::{exchange, open_socket, post};

const VERIFY: &str = "/voicegate.v1.Verifier/Verify";

#[tokio::test]
async fn beyond_loopback_the_daemon_needs_a_key_and_tls() {
    let deployment = Deployment::embedded();
    let anywhere = ([0, 0, 0, 0], 0).into();
    let start = async |config, audiosocket: Option<_>| {
        let adapters = audiosocket.into_iter().map(|address| Box::new(AudioSocket { address }) as _).collect();
        Daemon::start_with_adapters(config, adapters).await
    };
    let refusal = async |config, audiosocket| start(config, audiosocket).await.err().unwrap().to_string();
    let exposed = [
        (Config { listen: anywhere, ..deployment.config() }, None),
        (Config { http: Some(anywhere), ..deployment.config() }, None),
        (deployment.config(), Some(anywhere)),
    ];
    for (config, audiosocket) in exposed.clone() {
        let refusal = refusal(config, audiosocket).await;
        assert!(refusal.contains("keys create") && refusal.contains("--behind-tls-proxy"), "{refusal}");
    }
    let behind_proxy = Config { is_behind_tls_proxy: true, ..deployment.config() };
    assert!(refusal(behind_proxy.clone(), None).await.contains("no authentication"));

    deployment.new_key("operator", "admin");
    for (config, audiosocket) in exposed {
        assert!(!refusal(config, audiosocket).await.contains("keys create"));
    }
    Daemon::start(behind_proxy).await.unwrap();
}

fn with_key(served: &Served, key: &str, words: &str) -> crate::support::process::Ran {
    run(served.client(&words.split(' ').collect::<Vec<_>>()).env("VOICEGATE_API_KEY", key))
}

#[tokio::test]
async fn roles_hold_alike_over_grpc_http_and_websocket() {
    let deployment = Deployment::embedded();
    let served = deployment.serve(&[]);
    served.object("enroll allison assets/voices/allison-1.ogg");
    let keys = ["verify", "enrol", "admin"].map(|role| deployment.new_key(role, role));
    let [verify, enrol, admin] = &keys;

    for (words, allowed) in [
        ("verify allison assets/voices/allison-2.ogg", verify),
        ("enroll allison assets/voices/allison-2.ogg --add", enrol),
        ("speakers show allison", enrol),
        ("enroll allison assets/voices/allison-1.ogg --replace", admin),
        ("speakers unlock allison", admin),
        ("speakers list", admin),
        ("watchlist list", admin),
        ("bundles list", admin),
        ("audit", admin),
    ] {
        served.run(words).assert_error("needs an API key");
        with_key(&served, "vg_guess", words).assert_error("unknown, or has been revoked");
        for key in &keys {
            let is_refused = with_key(&served, key, words).stderr.contains("needs a key with the");
            assert_eq!(is_refused, key != allowed && key != admin, "{words}");
        }
    }

    for (key, status) in [(verify, 403), (enrol, 403), (admin, 200), (&"vg_guess".into(), 401)] {
        let bearer = format!("Bearer {key}");
        assert_eq!(post(&served.http, "Trainer/ListSpeakers", &[("authorization", &bearer)], json!({})).0, status);
    }
    let replace = json!({"start": {"speaker_id": "allison", "mode": "ENROLL_MODE_REPLACE"}});
    let (_, refusal) = post(&served.http, "Trainer/Enroll", &[("authorization", &format!("Bearer {enrol}"))], replace);
    assert_eq!(refusal["error"]["reason"], "WRONG_ROLE");
    for (key, refusal) in [(verify, None), (enrol, Some(403)), (&"vg_guess".into(), Some(401))] {
        let offered = format!("voicegate, bearer.{key}");
        assert_eq!(open_socket(&served.http, VERIFY, &[("sec-websocket-protocol", &offered)]).await.err(), refusal);
    }
    assert_eq!(open_socket(&served.http, VERIFY, &[]).await.err(), Some(401));
    assert!(["/", "/healthz", "/readyz", "/metrics"].iter().all(|path| served.get(path).contains("200 OK")));
}

#[test]
fn revoking_the_last_key_shuts_everyone_out() {
    let deployment = Deployment::embedded();
    let (key, served) = (deployment.new_key("only", "admin"), deployment.serve(&[]));
    with_key(&served, &key, "speakers list").succeeded();
    run(&mut deployment.command(&["keys", "revoke", "only"])).succeeded();
    with_key(&served, &key, "speakers list").assert_error("revoked");
    served.run("speakers list").assert_error("needs an API key");
    assert!(run(&mut deployment.command(&["keys", "list"])).succeeded().stdout.contains("revoked"));
}

#[test]
fn keys_and_ids_stay_out_of_logs_and_metrics_and_keys_out_of_the_store() {
    let deployment = Deployment::embedded();
    let (key, served) = (deployment.new_key("only", "admin"), deployment.serve(&["--lockout-attempts", "1"]));
    for (words, exit_code) in [
        ("enroll secret-id assets/voices/allison-1.ogg", 0),
        ("enroll secret-id assets/voices/allison-1.ogg", 2),
        ("verify secret-id assets/voices/impostor.ogg --call-id secret-call", 1),
        ("verify secret-id assets/voices/impostor.ogg", 3),
        ("calls claim secret-call secret-id", 2),
        ("speakers delete secret-id", 0),
    ] {
        assert_eq!(with_key(&served, &key, words).code, exit_code, "{words}");
    }
    let told = served.get("/metrics") + &served.terminate();
    assert!(told.contains("decided") && !told.contains("secret-") && !told.contains(&key[3..]), "{told}");
    let stored = std::fs::read(deployment.path().join("voicegate.db")).unwrap();
    assert!(!stored.windows(key.len() - 3).any(|bytes| bytes == &key.as_bytes()[3..]));
}

#[tokio::test]
async fn a_page_on_another_origin_cannot_use_the_loopback_default() {
    let deployment = Deployment::embedded();
    let served = deployment.serve(&[]);
    let (own, port) = (format!("http://{}", served.http), served.http.rsplit(':').next().unwrap());
    let (rebound, rebound_origin) = (format!("shop.example:{port}"), format!("http://shop.example:{port}"));
    for (headers, is_let_in) in [
        (vec![], true),
        (vec![("origin", own.as_str())], true),
        (vec![("origin", "https://shop.example")], false),
        (vec![("origin", "http://127.0.0.1:1")], false),
        (vec![("origin", "null")], false),
        (vec![("host", &rebound), ("origin", &rebound_origin)], false),
        (vec![("host", &rebound)], false),
    ] {
        let status = post(&served.http, "Trainer/ListSpeakers", &headers, json!({})).0;
        assert_eq!(status, if is_let_in { 200 } else { 403 }, "{headers:?}");
        assert_eq!(open_socket(&served.http, VERIFY, &headers).await.is_ok(), is_let_in, "{headers:?}");
    }
    let headers = [("origin", "https://shop.example"), ("content-type", "text/plain")];
    let to_grpc = exchange(&served.url[7..], "POST /voicegate.v1.Trainer/ListSpeakers", &headers, "\0\0\0\0\0");
    assert!(to_grpc.contains("FOREIGN_ORIGIN"), "{to_grpc}");
}
