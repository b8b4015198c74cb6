//! An extender on a loopback port that answers from a script.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::Value;

#[derive(Clone)]
pub enum Reply {
    Whole(u16, Vec<u8>),
    /// These bytes, headers included, and then the connection is closed.
    Raw(Vec<u8>),
    /// These bytes, and then nothing until the client leaves.
    Stalled(Vec<u8>),
}

impl Reply {
    pub fn ok(body: impl ToString) -> Self {
        Self::Whole(200, body.to_string().into_bytes())
    }
}

#[derive(Clone)]
pub struct Request {
    /// The request line and the headers, in lower case.
    pub head: String,
    pub verb: String,
    pub body: Value,
}

pub struct Server {
    address: SocketAddr,
    scheme: &'static str,
    shared: Arc<Shared>,
}

struct Shared {
    script: Box<dyn Fn(&str) -> Reply + Send + Sync>,
    requests: Mutex<Vec<Request>>,
    stopped: AtomicBool,
}

impl Server {
    /// The script gives the reply to a verb.
    pub fn start(script: impl Fn(&str) -> Reply + Send + Sync + 'static) -> Self {
        Self::with_tls(None, script)
    }

    pub fn with_tls(
        tls: Option<Arc<rustls::ServerConfig>>,
        script: impl Fn(&str) -> Reply + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let shared = Arc::new(Shared {
            script: Box::new(script),
            requests: Mutex::default(),
            stopped: false.into(),
        });
        let scheme = if tls.is_some() { "https" } else { "http" };
        let server =
            Self { address: listener.local_addr().unwrap(), scheme, shared: shared.clone() };
        thread::spawn(move || {
            for socket in
                listener.incoming().flatten().take_while(|_| !shared.stopped.load(Ordering::SeqCst))
            {
                let (shared, tls) = (shared.clone(), tls.clone());
                thread::spawn(move || match tls {
                    Some(tls) => shared.serve(rustls::StreamOwned::new(
                        rustls::ServerConnection::new(tls).unwrap(),
                        socket,
                    )),
                    None => shared.serve(socket),
                });
            }
        });
        server
    }

    pub fn url(&self) -> String {
        format!("{}://{}/ext", self.scheme, self.address)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.shared.requests.lock().unwrap().clone()
    }

    pub fn verbs(&self) -> Vec<String> {
        self.requests().into_iter().map(|request| request.verb).collect()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.shared.stopped.store(true, Ordering::SeqCst);
        // Wakes the listener, so that it sees the flag.
        let _ = TcpStream::connect(self.address);
    }
}

impl Shared {
    fn serve(&self, stream: impl Read + Write) -> io::Result<()> {
        let mut stream = BufReader::new(stream);
        loop {
            let request = read_request(&mut stream)?;
            let reply = (self.script)(&request.verb);
            self.requests.lock().unwrap().push(request);
            match reply {
                Reply::Whole(status, body) => {
                    let head = format!(
                        "HTTP/1.1 {status} Scripted\r\nContent-Length: {}\r\n\r\n",
                        body.len()
                    );
                    stream.get_mut().write_all(&[head.as_bytes(), &body].concat())?;
                }
                Reply::Raw(bytes) => return stream.get_mut().write_all(&bytes),
                Reply::Stalled(bytes) => {
                    stream.get_mut().write_all(&bytes)?;
                    return io::copy(&mut stream, &mut io::sink()).map(drop);
                }
            }
        }
    }
}

fn read_request(stream: &mut impl BufRead) -> io::Result<Request> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if stream.read_line(&mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    let head = head.to_lowercase();
    let length = head
        .lines()
        .find_map(|line| line.strip_prefix("content-length: "))
        .expect("a Content-Length");
    let mut body = vec![0; length.parse().unwrap()];
    stream.read_exact(&mut body)?;
    let verb = head
        .split(' ')
        .nth(1)
        .and_then(|path| path.strip_prefix("/ext/"))
        .expect("a verb")
        .to_owned();
    Ok(Request { head, verb, body: serde_json::from_slice(&body)? })
}
