use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use serde_json::Value;

pub fn voicegate() -> Command {
    Command::new(env!("CARGO_BIN_EXE_voicegate"))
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

/// `voicegate serve` on free ports. It is killed when dropped.
pub struct Served {
    child: Child,
    pub url: String,
    http: String,
}

impl Served {
    pub fn start(data: &Path, flags: &[&str]) -> Self {
        let mut command = voicegate();
        command.args(["serve", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0", "--data"]).arg(data).args(flags);
        let mut child = command.env_remove("RUST_LOG").stderr(Stdio::piped()).spawn().unwrap();
        let mut logs = BufReader::new(child.stderr.take().unwrap()).lines().map(|line| {
            let line = line.unwrap();
            serde_json::from_str::<Value>(&line).unwrap_or_else(|_| panic!("{line}"))
        });
        let listening = logs.find(|line| line["message"] == "listening").unwrap();
        std::thread::spawn(move || logs.count());
        let address = |name: &str| listening[name].as_str().unwrap().to_owned();
        Self { child, url: format!("http://{}", address("grpc")), http: address("http") }
    }

    pub fn client(&self, args: &[&str]) -> Command {
        let mut command = voicegate();
        command.args(args).args(["--server", &self.url, "--json"]);
        command
    }

    /// The whole response, with its status line.
    pub fn get(&self, path: &str) -> String {
        let (mut socket, mut response) = (std::net::TcpStream::connect(&self.http).unwrap(), String::new());
        write!(socket, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
        socket.read_to_string(&mut response).unwrap();
        response
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
