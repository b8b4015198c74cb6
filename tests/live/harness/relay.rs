//! Stands between kubetrial and the API server, to make races happen on cue.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::spawn;
use std::time::Duration;

use super::{Plane, Process, wait_for};

/// Holds back each eviction until the test lets it go, and passes on no watch event.
pub struct Relay {
    pub kubeconfig: String,
    evictions: Receiver<Held>,
    _decrypter: Process,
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
        spawn(move || {
            for client in listener.incoming().flatten() {
                if let Ok(server) = TcpStream::connect(&upstream) {
                    join(client, server, hold.clone());
                }
            }
        });
        let kubeconfig = plane.files.write("relay.kubeconfig", config);
        Self { kubeconfig, evictions, _decrypter: decrypter }
    }

    #[track_caller]
    pub fn next_eviction(&self) -> Held {
        self.evictions.recv_timeout(Duration::from_secs(60)).expect("an eviction")
    }

    pub fn has_eviction(&self) -> bool {
        self.evictions.try_recv().is_ok()
    }
}

fn join(client: TcpStream, server: TcpStream, hold: Sender<Held>) {
    let [watching, losing] = [(); 2].map(|()| Arc::new(AtomicBool::new(false)));
    let (is_watch, is_lost) = (watching.clone(), losing.clone());
    pipe(&client, &server, move |chunk| {
        let first_line = chunk.lines().next().unwrap_or_default();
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
