//! Drives a headless Chromium over its DevTools pipe.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{env, thread};

use serde_json::{Value, json};
use support::Scratch;

const PATIENCE: Duration = Duration::from_secs(180);
const FLAGS: [&str; 8] = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
];
/// Chromium reads descriptor 3 and writes 4, and does not start as root with its sandbox on.
const LAUNCH: &str = r#"[ "$(id -u)" = 0 ] && set -- "$@" --no-sandbox; exec "$@" 3<&0 4>&1 >&2"#;

fn program() -> PathBuf {
    let folders: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    let names = ["chromium", "chromium-browser", "google-chrome"];
    let mut on_path = names.iter().flat_map(|name| folders.iter().map(move |it| it.join(name)));
    (env::var_os("CHROMIUM").map(PathBuf::from))
        .or_else(|| on_path.find(|path| path.is_file()))
        .expect("this test needs Chromium: put `chromium` on PATH, or set CHROMIUM to its path")
}

/// One page in a browser of its own.
pub struct Page {
    browser: Child,
    messages: Receiver<Value>,
    events: Vec<Value>,
    session: Option<Value>,
    scratch: Scratch,
}

impl Page {
    pub fn open(html: &str) -> Self {
        let scratch = Scratch::default();
        let mut browser = Command::new("sh")
            .args(["-c", LAUNCH, "sh"])
            .arg(program())
            .args(FLAGS)
            .arg(format!("--user-data-dir={}", scratch.path("profile")))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .expect("sh starts");
        let (sender, messages) = mpsc::channel();
        let output = BufReader::new(browser.stdout.take().unwrap()).split(0).map_while(Result::ok);
        thread::spawn(move || {
            output.for_each(|message| _ = sender.send(serde_json::from_slice(&message).unwrap()));
        });
        let mut page = Self { browser, messages, events: Vec::new(), session: None, scratch };
        let target = page.call("Target.createTarget", json!({"url": "about:blank"}));
        let attach = json!({"targetId": target["targetId"], "flatten": true});
        page.session = Some(page.call("Target.attachToTarget", attach)["sessionId"].take());
        for domain in ["Runtime", "Log", "Network"] {
            page.call(&format!("{domain}.enable"), json!({}));
        }
        let url = format!("file://{}", page.scratch.write("report.html", html));
        page.call("Page.navigate", json!({"url": url}));
        page.evaluate("document.readyState === 'complete' || new Promise((done) => onload = () => done(true))");
        page
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        let mut request = json!({"id": 1, "method": method, "params": params});
        self.session.iter().for_each(|session| request["sessionId"] = session.clone());
        write!(self.browser.stdin.as_ref().unwrap(), "{request}\0").expect("Chromium has started");
        loop {
            let mut message = self.messages.recv_timeout(PATIENCE).expect("Chromium answers");
            assert_eq!(message["error"], Value::Null, "{method}");
            if message["id"] == 1 {
                return message["result"].take();
            }
            self.events.push(message);
        }
    }

    pub fn evaluate(&mut self, script: &str) -> Value {
        let params = json!({"expression": script, "returnByValue": true, "awaitPromise": true});
        let mut answer = self.call("Runtime.evaluate", params);
        assert_eq!(answer["exceptionDetails"], Value::Null, "{script}");
        answer["result"]["value"].take()
    }

    /// The visible text of each element that matches.
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        let script =
            format!("{all}.filter((it) => it.checkVisibility()).map((it) => it.textContent)");
        serde_json::from_value(self.evaluate(&script)).unwrap()
    }

    pub fn count(&mut self, selector: &str) -> u64 {
        self.evaluate(&format!("document.querySelectorAll({}).length", json!(selector)))
            .as_u64()
            .unwrap()
    }

    /// Clicks the first visible button whose text starts so.
    pub fn click(&mut self, label: &str) {
        let wanted = format!("it.checkVisibility() && it.textContent.startsWith({})", json!(label));
        self.evaluate(&format!(
            "[...document.querySelectorAll('button')].find((it) => {wanted}).click()"
        ));
    }

    /// Types into the search box, over what it has.
    pub fn search(&mut self, text: &str) {
        self.evaluate(
            "{ const box = document.getElementById('search'); box.focus(); box.select(); }",
        );
        self.call("Input.insertText", json!({"text": text}));
    }

    /// Presses and releases a key of the keyboard: `Tab` or `Enter`.
    pub fn press(&mut self, key: &str) {
        let (code, text) = if key == "Tab" { (9, "") } else { (13, "\r") };
        for kind in ["keyDown", "keyUp"] {
            let event =
                json!({"type": kind, "key": key, "windowsVirtualKeyCode": code, "text": text});
            self.call("Input.dispatchKeyEvent", event);
        }
    }

    /// Makes the window as wide as a small phone's.
    pub fn narrow(&mut self) {
        let screen = json!({"width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", screen);
    }

    /// The cells of the table in a section.
    pub fn rows(&mut self, id: &str) -> Vec<Vec<String>> {
        let rows = format!("[...document.querySelectorAll('#{id} tbody tr')]");
        let script = format!("{rows}.map((row) => [...row.cells].map((it) => it.textContent))");
        serde_json::from_value(self.evaluate(&script)).unwrap()
    }

    /// Uncaught errors, refusals by the content policy, and requests for anything but the page.
    pub fn complaints(&self) -> Vec<&Value> {
        let is_complaint = |event: &&Value| match event["method"].as_str() {
            Some("Runtime.exceptionThrown" | "Log.entryAdded") => true,
            Some("Network.requestWillBeSent") => {
                let url = event["params"]["request"]["url"].as_str().unwrap_or_default();
                !url.ends_with("/report.html") && !url.starts_with("data:")
            }
            _ => false,
        };
        self.events.iter().filter(is_complaint).collect()
    }
}

impl Drop for Page {
    /// Chromium ends, with all of its processes, when its pipe closes.
    fn drop(&mut self) {
        drop(self.browser.stdin.take());
        _ = self.browser.wait();
    }
}
