use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};

use serde_json::Value;

use super::grpc::Client;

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

/// A process that is killed, as by `kill -9`, when it is dropped.
pub struct Running(pub Child);

/// `voicegate serve` on free ports.
pub struct Served {
    process: Running,
    pub url: String,
    pub http: String,
}

impl Served {
    pub fn start(command: &mut Command) -> Self {
        command.args(["--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"]);
        let mut child = command.env_remove("RUST_LOG").stderr(Stdio::piped()).spawn().unwrap();
        let mut logs = BufReader::new(child.stderr.take().unwrap()).lines().map(|line| {
            let line = line.unwrap();
            serde_json::from_str::<Value>(&line).unwrap_or_else(|_| panic!("{line}"))
        });
        let listening = logs.find(|line| line["message"] == "listening").unwrap();
        std::thread::spawn(move || logs.count());
        let address = |name: &str| listening[name].as_str().unwrap().to_owned();
        Self { process: Running(child), url: format!("http://{}", address("grpc")), http: address("http") }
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

    pub fn terminate(mut self) {
        run(Command::new("sh").args(["-c", &format!("kill {}", self.process.0.id())])).succeeded();
        assert!(self.process.0.wait().unwrap().success());
    }

    /// The whole response, with its status line.
    pub fn get(&self, path: &str) -> String {
        let (mut socket, mut response) = (std::net::TcpStream::connect(&self.http).unwrap(), String::new());
        write!(socket, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
        socket.read_to_string(&mut response).unwrap();
        response
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
