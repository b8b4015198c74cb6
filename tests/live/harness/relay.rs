//! Stands between kubetrial and the API server, to make races happen on cue.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread::spawn;
use std::time::Duration;

use super::{Plane, Process, response, wait_for};

/// Holds back each eviction until the test lets it go, and passes on no watch event.
pub struct Relay {
    pub kubeconfig: String,
    evictions: Receiver<Held>,
    script: Arc<Mutex<Script>>,
    _decrypter: Process,
}

#[derive(Default)]
struct Script {
    /// The first line of each request so far.
    requests: Vec<String>,
    /// A part of such a line, with the answer that the next such request gets.
    answers: Vec<(String, String)>,
}

impl Script {
    fn answer(&mut self, request: &str) -> Option<String> {
        self.requests.push(request.to_owned());
        let place = self.answers.iter().position(|(part, _)| request.contains(part))?;
        Some(self.answers.remove(place).1)
    }
}

/// An eviction on its way.
pub struct Held {
    pub pod: String,
    answer_lost: Sender<bool>,
}

impl Held {
    pub fn pass(self) {
        self.answer_lost.send(false).unwrap();
    }

    /// The server gets the request, but the connection breaks before the answer.
    pub fn pass_and_lose_answer(self) {
        self.answer_lost.send(true).unwrap();
    }
}

impl Relay {
    pub fn start(plane: &Plane, kubeconfig: &str) -> Self {
        let mut proxy = Command::new("kubectl");
        let decrypter =
            Process::start(proxy.args(["proxy", "--port=0", "--kubeconfig", kubeconfig]));
        let upstream = wait_for("kubectl proxy", || {
            Some(decrypter.stdout().strip_suffix('\n')?.rsplit(' ').next()?.to_owned())
        });
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let config = format!(
            "current-context: relay
contexts: [{{name: relay, context: {{cluster: relay, namespace: kubetrial}}}}]
clusters: [{{name: relay, cluster: {{server: 'http://{}'}}}}]",
            listener.local_addr().unwrap()
        );
        let (hold, evictions) = channel();
        let script = Arc::<Mutex<Script>>::default();
        let shared = script.clone();
        spawn(move || {
            for client in listener.incoming().flatten() {
                if let Ok(server) = TcpStream::connect(&upstream) {
                    join(client, server, hold.clone(), shared.clone());
                }
            }
        });
        let kubeconfig = plane.files.write("relay.kubeconfig", config);
        Self { kubeconfig, evictions, script, _decrypter: decrypter }
    }

    /// Answers the next request with this in its first line, which the server then never gets.
    pub fn answer_once(&self, part: &str, status: u16, body: impl ToString) {
        let answer = response(status, &body.to_string());
        self.script.lock().unwrap().answers.push((part.to_owned(), answer));
    }

    /// How many requests had this in their first line.
    pub fn count(&self, part: &str) -> usize {
        self.script.lock().unwrap().requests.iter().filter(|line| line.contains(part)).count()
    }

    #[track_caller]
    pub fn next_eviction(&self) -> Held {
        self.evictions.recv_timeout(Duration::from_secs(60)).expect("an eviction")
    }

    pub fn has_eviction(&self) -> bool {
        self.evictions.try_recv().is_ok()
    }
}

fn join(client: TcpStream, server: TcpStream, hold: Sender<Held>, script: Arc<Mutex<Script>>) {
    let [watching, losing] = [(); 2].map(|()| Arc::new(AtomicBool::new(false)));
    let (is_watch, is_lost) = (watching.clone(), losing.clone());
    let back = client.try_clone().unwrap();
    pipe(&client, &server, move |chunk| {
        let first_line = chunk.lines().next().unwrap_or_default();
        if let Some(answer) = script.lock().unwrap().answer(first_line) {
            let _ = (&back).write_all(answer.as_bytes());
            return None;
        }
        is_watch.fetch_or(first_line.contains("watch=true"), SeqCst);
        if let Some((path, _)) = first_line.split_once("/eviction") {
            let (answer_lost, decision) = channel();
            let pod = path.rsplit('/').next()?.to_owned();
            hold.send(Held { pod, answer_lost }).ok()?;
            is_lost.store(decision.recv().ok()?, SeqCst);
        }
        Some(true)
    });
    pipe(&server, &client, move |chunk| {
        (!losing.load(SeqCst)).then(|| !watching.load(SeqCst) || chunk.starts_with("HTTP/"))
    });
}

/// Copies the chunks for which `passes` says yes, until it says `None`.
fn pipe(from: &TcpStream, to: &TcpStream, passes: impl Fn(&str) -> Option<bool> + Send + 'static) {
    let [mut from, mut to] = [from, to].map(|stream| stream.try_clone().unwrap());
    spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            match passes(&String::from_utf8_lossy(&buffer[..length])) {
                Some(false) => {}
                Some(true) if to.write_all(&buffer[..length]).is_ok() => {}
                _ => break,
            }
        }
        let _ = to.shutdown(Shutdown::Both);
    });
}
