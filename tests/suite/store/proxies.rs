//! PgBouncer before the database, and nginx before the daemon.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use voicegate::server::api::Reason;

use crate::support::deployment::Deployment;
use crate::support::eventually;
use crate::support::process::{Running, free_address, run, voicegate};
use crate::support::sounds::{silence, voice};

#[tokio::test]
#[ignore = "needs PostgreSQL and PgBouncer"]
async fn pgbouncer_is_refused_by_name_unless_it_has_the_settings_that_the_refusal_gives() {
    let mut deployment = Deployment::new().await;
    let mut url = url::Url::parse(deployment.postgres.as_ref().unwrap()).unwrap();
    let server = format!("host=127.0.0.1 port={} user={}", url.port().unwrap(), url.username());
    // PgBouncer refuses to run as root, and its user must be able to read the settings.
    let file = tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o644)).tempfile().unwrap();
    let user = if run(Command::new("id").arg("-u")).stdout.trim() == "0" { "user = nobody" } else { "" };
    let ignoring = "ignore_startup_parameters = extra_float_digits";
    for (mode, extra) in [("session", ""), ("transaction", ""), ("transaction", ignoring), ("session", ignoring)] {
        let address = free_address();
        let listen = format!("listen_addr = 127.0.0.1\nlisten_port = {}\nunix_socket_dir =", address.port());
        let settings = format!(
            "[databases]\n* = {server}\n[pgbouncer]\n{listen}\n{user}\nauth_type = any\npool_mode = {mode}\n{extra}\n"
        );
        std::fs::write(&file, settings).unwrap();
        let _pooler = Running(Command::new("/usr/sbin/pgbouncer").arg("--quiet").arg(file.path()).spawn().unwrap());
        eventually(async || std::net::TcpStream::connect(address).is_ok()).await;
        url.set_port(Some(address.port())).unwrap();
        deployment.postgres = Some(url.to_string());

        if (mode, extra) == ("session", ignoring) {
            let (_served, client) = deployment.serve_allison(&[]).await;
            assert_eq!(client.decide("allison", &voice("allison-2")).await.reason(), Reason::Match);
        } else {
            let ran = run(&mut deployment.command(&["serve"]));
            ["PgBouncer", "pool_mode = session", ignoring].iter().for_each(|words| ran.assert_error(words));
        }
    }
}

#[tokio::test]
#[ignore = "needs nginx"]
async fn a_stream_that_nginx_cuts_says_so_and_the_setting_that_it_names_works() {
    let deployment = Deployment::new().await;
    let (served, _) = deployment.serve_allison(&[]).await;
    let file = deployment.path().join("long.wav");
    let spec = hound::WavSpec {
        channels: 1,
        sample_rate: 8000,
        bits_per_sample: 32,
        sample_format: hound::SampleFormat::Float,
    };
    let mut wav = hound::WavWriter::create(&file, spec).unwrap();
    [voice("allison-2"), silence(90)].concat().into_iter().for_each(|sample| wav.write_sample(sample).unwrap());
    wav.finalize().unwrap();

    for setting in ["", "client_max_body_size 0;"] {
        let (address, folder, upstream) = (free_address(), deployment.path(), served.url.replace("http", "grpc"));
        let paths =
            ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|kind| format!("{kind}_temp_path .;")).concat();
        let server = format!("server {{ listen {address} http2; {setting} location / {{ grpc_pass {upstream}; }} }}");
        let settings = format!(
            "daemon off; master_process off; pid nginx.pid; events {{}} http {{ access_log off; {paths} {server} }}"
        );
        std::fs::write(folder.join("nginx.conf"), settings).unwrap();
        let mut nginx = Command::new("/usr/sbin/nginx");
        let _nginx = Running(nginx.args(["-e", "errors", "-c", "nginx.conf", "-p"]).arg(folder).spawn().unwrap());
        eventually(async || std::net::TcpStream::connect(address).is_ok()).await;

        let call = ["verify", "allison", file.to_str().unwrap(), "--continuous"];
        for words in [&call[..], &["enroll", "other", file.to_str().unwrap()]] {
            let ran = run(voicegate().args(words).args(["--server", &address.to_string()]));
            match setting {
                "" => ran.assert_error("client_max_body_size 0"),
                _ => _ = ran.succeeded(),
            }
        }
    }
}
