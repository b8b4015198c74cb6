//! A stand-in API server that only lists, for what a real one would not store or say.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde_json::{Value, json};
use support::{Run, Scratch};

use super::{response, text};

pub struct Mock {
    pub address: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

#[derive(Clone)]
pub struct Request {
    /// The last part of the path.
    pub resource: String,
    pub authorization: String,
    pub arrived: Instant,
}

fn plural(object: &Value) -> String {
    match text(&object["kind"]).to_lowercase() {
        kind if kind.ends_with("ss") => kind + "es",
        kind if kind.ends_with("ty") => kind.replace("city", "cities"),
        kind => kind + "s",
    }
}

impl Mock {
    pub fn start(objects: Vec<Value>) -> Self {
        Self::new(objects, |_, _| None)
    }

    /// `refusal` sees each request and those before it, and may give the answer.
    pub fn refusing(
        refusal: impl Fn(&Request, &[Request]) -> Option<String> + Send + 'static,
    ) -> Self {
        Self::new(Vec::new(), refusal)
    }

    fn new(
        objects: Vec<Value>,
        refusal: impl Fn(&Request, &[Request]) -> Option<String> + Send + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let requests = Arc::<Mutex<Vec<Request>>>::default();
        let log = requests.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let Some(path) = head.first().and_then(|line| line.split([' ', '?']).nth(1)) else {
                    continue;
                };
                let login = head.iter().find_map(|line| line.strip_prefix("authorization: "));
                let request = Request {
                    resource: path.rsplit('/').next().unwrap().to_owned(),
                    authorization: login.unwrap_or_default().to_owned(),
                    arrived: Instant::now(),
                };
                let mut log = log.lock().unwrap();
                let answer = refusal(&request, &log).unwrap_or_else(|| {
                    if path.contains("metrics") || !path.contains("/v1/") {
                        return response(404, "{}");
                    }
                    let items =
                        Vec::from_iter(objects.iter().filter(|it| plural(it) == request.resource));
                    response(
                        200,
                        &json!({"metadata": {"resourceVersion": "1"}, "items": items}).to_string(),
                    )
                });
                log.push(request);
                let _ = stream.write_all(answer.as_bytes());
            }
        });
        Self { address, requests }
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    /// As a kubeconfig has it.
    pub fn cluster(&self) -> Value {
        json!({"server": format!("http://{}", self.address)})
    }

    #[track_caller]
    pub fn snapshot(&self, flags: &[&str]) -> Run {
        Self::snapshot_with(self.cluster(), json!({}), &[], flags).exits(0)
    }

    /// Runs `snapshot` on the context `own`, with no proxy but what these variables name.
    pub fn snapshot_with(
        cluster: Value,
        user: Value,
        variables: &[(&str, &str)],
        flags: &[&str],
    ) -> Run {
        let config = json!({
            "current-context": "own",
            "contexts": [{"name": "own", "context": {"cluster": "own", "user": "own"}}],
            "clusters": [{"name": "own", "cluster": cluster}],
            "users": [{"name": "own", "user": user}],
        });
        let (files, mut command) = (Scratch::default(), support::command());
        for name in ["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"] {
            command.env_remove(name).env_remove(name.to_lowercase());
        }
        command.args(["snapshot", "--kubeconfig", &files.write("kubeconfig", config.to_string())]);
        command.args(flags).envs(variables.iter().copied()).output().unwrap().into()
    }
}
