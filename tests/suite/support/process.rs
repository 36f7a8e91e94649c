use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use serde_json::Value;

use super::grpc::Client;

pub fn voicegate() -> Command {
    Command::new(env!("CARGO_BIN_EXE_voicegate"))
}

/// A loopback address that was free just now, for a program that cannot report the one it picks.
pub fn free_address() -> std::net::SocketAddr {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap()
}

pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

pub fn run(command: &mut Command) -> Ran {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { code: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

impl Ran {
    pub fn objects(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert_eq!(self.code, 0, "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn assert_error(&self, cause: &str) {
        assert!(self.code == 2 && self.stderr.contains(cause), "exit {}: {}", self.code, self.stderr);
    }
}

/// A process that is killed, as by `kill -9`, when it is dropped.
pub struct Running(pub Child);

/// `voicegate serve` on free ports.
pub struct Served {
    process: Running,
    pub url: String,
    pub http: String,
    /// Empty where it is off.
    pub audiosocket: String,
    pub siprec: String,
    pub siprec_tls: String,
    log: Arc<Mutex<String>>,
    reading: JoinHandle<()>,
}

impl Served {
    pub fn start(command: &mut Command) -> Self {
        command.args(["--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"]);
        let mut child = command.env("RUST_LOG", "trace").stderr(Stdio::piped()).spawn().unwrap();
        let mut logs = BufReader::new(child.stderr.take().unwrap()).lines().map(|line| {
            let line = line.unwrap();
            serde_json::from_str::<Value>(&line).unwrap_or_else(|_| panic!("{line}"))
        });
        let listening = logs.find(|line| line["message"] == "listening").unwrap();
        let [grpc, http, audiosocket, siprec, siprec_tls] = ["grpc", "http", "audiosocket", "siprec", "siprec_tls"]
            .map(|name| listening[name].as_str().unwrap_or_default().to_owned());
        let log = Arc::new(Mutex::new(String::new()));
        let shared = Arc::clone(&log);
        let reading =
            std::thread::spawn(move || logs.for_each(|line| shared.lock().unwrap().push_str(&line.to_string())));
        Self {
            process: Running(child),
            url: format!("http://{grpc}"),
            http,
            audiosocket,
            siprec,
            siprec_tls,
            log,
            reading,
        }
    }

    pub fn client(&self, args: &[&str]) -> Command {
        let mut command = voicegate();
        command.args(args).args(["--server", &self.url, "--json"]);
        command
    }

    pub async fn connect(&self) -> Client {
        Client::connect(self.url.clone()).await
    }

    /// Runs a client command, whose words are parted by spaces.
    pub fn run(&self, words: &str) -> Ran {
        run(&mut self.client(&words.split(' ').collect::<Vec<_>>()))
    }

    /// The last line of a command that must succeed.
    #[track_caller]
    pub fn object(&self, words: &str) -> Value {
        self.run(words).succeeded().objects().pop().unwrap()
    }

    pub fn has_logged(&self, words: &str) -> bool {
        self.log.lock().unwrap().contains(words)
    }

    pub fn signal(&self, name: &str) {
        run(Command::new("sh").args(["-c", &format!("kill -{name} {}", self.process.0.id())])).succeeded();
    }

    /// Returns all that it logged once it was listening.
    pub fn terminate(mut self) -> String {
        self.signal("TERM");
        assert!(self.process.0.wait().unwrap().success());
        self.reading.join().unwrap();
        self.log.lock().unwrap().clone()
    }

    /// The whole response, with its status line.
    pub fn get(&self, path: &str) -> String {
        super::web::exchange(&self.http, &format!("GET {path}"), &[], "")
    }

    /// `series` is a metric's name after the prefix, with its labels.
    #[track_caller]
    pub fn metric(&self, series: &str) -> f64 {
        let (metrics, prefix) = (self.get("/metrics"), format!("voicegate_{series} "));
        metrics.lines().find_map(|line| line.strip_prefix(&prefix)).expect(&metrics).parse().unwrap()
    }

    pub fn id(&self) -> u32 {
        self.process.0.id()
    }

    pub fn resident_kilobytes(&self) -> usize {
        self.kilobytes("RssAnon:")
    }

    pub fn peak_kilobytes(&self) -> usize {
        self.kilobytes("VmHWM:")
    }

    fn kilobytes(&self, field: &str) -> usize {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.process.0.id())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
        line.trim().trim_end_matches(" kB").parse().unwrap()
    }

    pub fn open_files(&self) -> usize {
        std::fs::read_dir(format!("/proc/{}/fd", self.process.0.id())).unwrap().count()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
