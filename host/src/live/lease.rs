//! Leader election on a Lease, which also carries a note from each leader to the next.
//!
//! Every write names the version that it replaces, so of two contenders only one succeeds. Clocks
//! are never compared: a Lease has run out when it has not changed for its duration, by the clock of
//! the one who waits.
//!
//! Lease libraries renew in the background only. Here each eviction needs a renewal of its own, in
//! the same write as the note that counts it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use http::Method;
use serde_json::{Value, json};
use tokio::sync::{Mutex, watch};

use super::api::{Api, ApiError, escape};
use super::lock;
use crate::InputError;
use crate::text::Plain;

const NOTE: &str = "kubetrial/ledger";

/// Which Lease to contend for.
#[derive(Clone, Debug)]
pub(crate) struct Election {
    /// `None` for the namespace of the kubeconfig's context or of the pod.
    pub namespace: Option<String>,
    pub name: String,
    pub duration: Duration,
}

/// An unbroken time of holding the Lease.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Term {
    number: u64,
    /// What the leader before left.
    pub inherited_note: String,
}

/// What the latest attempt showed.
#[derive(Clone, Debug)]
enum Standing {
    /// Not the leader, and not yet told who is.
    Unknown,
    Leader(Term),
    Follower {
        holder: String,
    },
    Failed(ApiError),
}

impl Standing {
    fn ends(&self, term: &Term) -> bool {
        match self {
            Self::Leader(now) => now != term,
            Self::Failed(_) => false,
            Self::Follower { .. } | Self::Unknown => true,
        }
    }
}

/// Another process that was last seen to hold the Lease.
struct OtherHolder {
    identity: String,
    duration: Duration,
    /// When the Lease was last seen to change.
    since: Instant,
}

#[derive(Default)]
struct State {
    /// The Lease as last read or written.
    seen: Option<Value>,
    rival: Option<OtherHolder>,
    term: Option<Term>,
    terms: u64,
    note: String,
    released: bool,
}

pub(super) struct Lease {
    api: Api,
    namespace: String,
    name: String,
    duration: Duration,
    identity: String,
    state: Mutex<State>,
    /// The number of the term, and when its latest renewal was sent.
    renewed: std::sync::Mutex<Option<(u64, Instant)>>,
    standing: watch::Sender<Standing>,
    has_stood_by: AtomicBool,
}

impl Lease {
    pub fn new(api: &Api, election: &Election, identity: &str) -> Self {
        let namespace = election.namespace.as_ref().unwrap_or(&api.config().default_namespace);
        Self {
            api: api.clone(),
            namespace: namespace.clone(),
            name: election.name.clone(),
            // A Lease holds whole seconds.
            duration: Duration::from_secs(election.duration.as_secs()),
            identity: identity.to_owned(),
            state: Mutex::default(),
            renewed: std::sync::Mutex::default(),
            standing: watch::Sender::new(Standing::Unknown),
            has_stood_by: AtomicBool::new(false),
        }
    }

    /// If so its set-up has worked, and an API server that has just started forbids all for a moment.
    pub fn has_stood_by(&self) -> bool {
        self.has_stood_by.load(Ordering::Relaxed)
    }

    pub fn key(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }

    /// Starting again from nothing would lift the ceiling, so that is left to a person.
    pub fn unreadable_note(&self, why: impl std::fmt::Display) -> InputError {
        let Self { namespace, name, .. } = self;
        InputError::new(format_args!("the Lease {}", self.key()), why).help(format_args!(
            "run the release that wrote it, or forget earlier evictions with \
             `kubectl annotate lease {name} --namespace {namespace} {NOTE}-`"
        ))
    }

    /// The moment by which an action of this term must be over, as things stand.
    pub fn deadline(&self, term: &Term) -> Option<Instant> {
        let (number, renewed) = (*lock(&self.renewed))?;
        (number == term.number).then(|| renewed + self.duration * 2 / 3)
    }

    pub fn has_passed_on(&self, term: &Term) -> bool {
        self.standing.borrow().ends(term)
    }

    /// What is wrong, if anything.
    pub fn readiness(&self) -> Result<(), String> {
        match &*self.standing.borrow() {
            Standing::Failed(error) => Err(format!("cannot reach the Lease: {error}")),
            _ => Ok(()),
        }
    }

    /// Takes the Lease when it is free and keeps it, until it is released.
    pub async fn contend(self: Arc<Self>) {
        loop {
            let mut state = self.state.lock().await;
            if state.released {
                return;
            }
            self.attempt(&mut state).await;
            drop(state);
            tokio::time::sleep((self.duration / 5).mul_f64(0.8 + fastrand::f64() / 5.0)).await;
        }
    }

    /// Waits for this process to lead, or for a fault for which `give_up` is true.
    pub async fn next_term(&self, give_up: impl Fn(&ApiError) -> bool) -> Result<Term, ApiError> {
        let (mut standing, mut told) = (self.standing.subscribe(), String::new());
        loop {
            let news = match standing.borrow_and_update().clone() {
                Standing::Leader(term) => {
                    tracing::info!("leading, as {}", Plain(&self.identity));
                    return Ok(term);
                }
                Standing::Failed(error) if give_up(&error) => return Err(error),
                Standing::Failed(error) => error.to_string(),
                Standing::Follower { holder } => format!("{} holds it", Plain(&holder)),
                Standing::Unknown => told.clone(),
            };
            if news != told {
                tracing::info!("waiting for the Lease {}: {news}", self.key());
                told = news;
            }
            let _ = standing.changed().await;
        }
    }

    /// Waits until the Lease is known to have passed on. While it merely cannot be reached, the term
    /// lasts, but nothing can be confirmed.
    pub async fn end_of(&self, term: &Term) {
        let _ = self.standing.subscribe().wait_for(|standing| standing.ends(term)).await;
    }

    /// Renews the Lease with a new note. Gives the moment by which an action must be over, which is
    /// well before anyone else may take over.
    pub async fn confirm(&self, term: &Term, note: String) -> Result<Instant, String> {
        let mut state = self.state.lock().await;
        if state.term.as_ref() == Some(term) {
            state.note = note;
            let started = Instant::now();
            match self.attempt(&mut state).await {
                Standing::Leader(now) if now == *term => return Ok(started + self.duration * 2 / 3),
                Standing::Failed(error) => return Err(format!("cannot renew the Lease: {error}")),
                _ => {}
            }
        }
        Err("another process has taken the Lease".to_owned())
    }

    /// Changes the note, to be written with the next renewal.
    pub async fn amend(&self, term: &Term, note: String) {
        let mut state = self.state.lock().await;
        if state.term.as_ref() == Some(term) {
            state.note = note;
        }
    }

    /// Lets the next leader start at once.
    pub async fn release(&self) -> Result<(), ApiError> {
        let mut state = self.state.lock().await;
        state.released = true;
        if state.term.take().is_some() {
            self.write(&mut state, "").await?;
        }
        Ok(())
    }

    /// The note, for a process that does not contend.
    pub async fn peek(&self) -> Result<String, ApiError> {
        Ok(self.read().await?.as_ref().map(note_of).unwrap_or_default())
    }

    async fn attempt(&self, state: &mut State) -> Standing {
        let started = Instant::now();
        let standing = self.take_or_renew(state).await.unwrap_or_else(Standing::Failed);
        match &standing {
            Standing::Leader(term) => *lock(&self.renewed) = Some((term.number, started)),
            Standing::Failed(_) => {}
            Standing::Follower { .. } | Standing::Unknown => *lock(&self.renewed) = None,
        }
        self.has_stood_by
            .fetch_or(matches!(standing, Standing::Follower { .. }), Ordering::Relaxed);
        self.standing.send_replace(standing.clone());
        standing
    }

    async fn take_or_renew(&self, state: &mut State) -> Result<Standing, ApiError> {
        if let Some(term) = state.term.clone() {
            match self.write(state, &self.identity).await {
                Ok(()) => return Ok(Standing::Leader(term)),
                Err(error) if matches!(error.code(), Some(404 | 409)) => {}
                Err(error) => return Err(error),
            }
        }

        let lease = self.read().await?;
        if lease != state.seen {
            self.observe(state, lease);
        }
        if let Some(rival) = state.rival.as_ref().filter(|it| it.since.elapsed() <= it.duration) {
            return Ok(Standing::Follower { holder: rival.identity.clone() });
        }
        match self.write(state, &self.identity).await {
            // Another contender was quicker.
            Err(error) if error.code() == Some(409) && state.term.is_none() => {
                return Ok(Standing::Unknown);
            }
            written => written?,
        }
        let term = state.term.get_or_insert_with(|| {
            state.terms += 1;
            Term { number: state.terms, inherited_note: state.note.clone() }
        });
        Ok(Standing::Leader(term.clone()))
    }

    /// Takes in a Lease that is not as we last knew it.
    fn observe(&self, state: &mut State, lease: Option<Value>) {
        let since = Instant::now();
        match &lease {
            // Our last write took effect though its answer was lost, or someone added a label.
            Some(lease) if holder_of(lease) == self.identity => state.rival = None,
            Some(lease) => {
                let seconds = lease["spec"]["leaseDurationSeconds"].as_u64();
                let duration = seconds.map_or(self.duration, Duration::from_secs);
                let rival = OtherHolder { identity: holder_of(lease).to_owned(), duration, since };
                state.rival = Some(rival).filter(|rival| !rival.identity.is_empty());
                (state.term, state.note) = (None, note_of(lease));
            }
            // Deleting it ends no rival's time: that one may be evicting, and has the latest note.
            None => {
                state.rival.iter_mut().for_each(|rival| rival.since = since);
                state.term = None;
            }
        }
        state.seen = lease;
    }

    async fn read(&self) -> Result<Option<Value>, ApiError> {
        match self.send(Method::GET, None).await {
            Err(error) if error.code() == Some(404) => Ok(None),
            answer => answer.map(Some),
        }
    }

    async fn write(&self, state: &mut State, holder: &str) -> Result<(), ApiError> {
        let (method, mut lease) = match &state.seen {
            Some(lease) => (Method::PUT, lease.clone()),
            None => (Method::POST, json!({"metadata": {"name": self.name}})),
        };
        let now = json!(format!("{:.6}", jiff::Timestamp::now()));
        if !holder.is_empty() && holder_of(&lease) != holder {
            let before = lease["spec"]["leaseTransitions"].as_i64();
            lease["spec"]["leaseTransitions"] = json!(before.map_or(0, |count| count + 1));
            lease["spec"]["acquireTime"] = now.clone();
        }
        lease["spec"]["holderIdentity"] = json!(holder);
        lease["spec"]["leaseDurationSeconds"] = json!(self.duration.as_secs());
        lease["spec"]["renewTime"] = now;
        if !state.note.is_empty() {
            lease["metadata"]["annotations"][NOTE] = json!(state.note);
        }
        state.seen = Some(self.send(method, Some(&lease)).await?);
        state.rival = None;
        Ok(())
    }

    async fn send(&self, method: Method, body: Option<&Value>) -> Result<Value, ApiError> {
        let namespace = escape(&self.namespace);
        let mut path = format!("/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases");
        if method != Method::POST {
            path = format!("{path}/{}", escape(&self.name));
        }
        let answer = self.api.send(method, &path, body, self.duration / 3).await?;
        // Through the typed Lease, so that the fields that `write` sets are known to be objects.
        let lease: k8s_openapi::api::coordination::v1::Lease = serde_json::from_str(&answer)?;
        Ok(serde_json::to_value(lease)?)
    }
}

fn holder_of(lease: &Value) -> &str {
    lease["spec"]["holderIdentity"].as_str().unwrap_or_default()
}

fn note_of(lease: &Value) -> String {
    lease["metadata"]["annotations"][NOTE].as_str().unwrap_or_default().to_owned()
}
