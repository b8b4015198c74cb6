//! The measurements that need the library. `bench/run` calls this, and reads its line of JSON.

use std::error::Error;
use std::fs::File;
use std::hint::black_box;
use std::io::BufReader;
use std::time::{Duration, Instant};

use kubetrial::descheduler::{Descheduler, Policy, Profile};
use kubetrial::scheduler::{Config, Scheduler};
use kubetrial::testing::{FakePlugin, Reactor, cluster, node, pod};
use kubetrial::{Cluster, Host, Point};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["sandbox", plugin, nodes, pods] => {
            println!("{}", sandbox(plugin, nodes.parse()?, pods.parse()?)?);
        }
        ["split", reader, dump] => println!("{}", split(reader, dump)?),
        ["fake"] => {
            let (descheduler, scheduler) = (typical(descheduler_test)?, typical(scheduler_test)?);
            println!("{}", json!({"descheduler": descheduler, "scheduler": scheduler}));
        }
        _ => eprintln!("This is a part of `make bench`."),
    }
    Ok(())
}

#[derive(Deserialize)]
struct List<T> {
    items: Vec<T>,
}

/// An object as JSON text, which is all that the thread that reads has to make.
#[derive(Deserialize)]
#[serde(from = "Value")]
struct AsJson(String);

impl From<Value> for AsJson {
    fn from(value: Value) -> Self {
        Self(value.to_string())
    }
}

/// Takes a List apart into each object's JSON, and keeps that.
fn split(reader: &str, dump: &str) -> Result<Value> {
    let (started, file) = (Instant::now(), File::open(dump)?);
    let objects: Vec<Box<[u8]>> = match reader {
        "serde_json" => {
            let list: List<Box<RawValue>> = serde_json::from_reader(BufReader::new(file))?;
            list.items.into_iter().map(|it| Box::<str>::from(it).into()).collect()
        }
        "serde-saphyr" => {
            let unbounded = serde_saphyr::options! { budget: None };
            let list: List<AsJson> = serde_saphyr::from_reader_with_options(file, unbounded)?;
            list.items.into_iter().map(|it| it.0.into_bytes().into()).collect()
        }
        _ => {
            let mut objects = Vec::new();
            kubetrial::parsers::split(file, |json| objects.push(json.into()))?;
            objects
        }
    };
    let bytes: usize = objects.iter().map(|it| it.len()).sum();
    Ok(
        json!({"seconds": started.elapsed().as_secs_f64(), "objects": objects.len(), "bytes": bytes}),
    )
}

/// Millicores and bytes.
type Amounts = [i64; 2];

/// Varied, so that neither side can divide by a constant. Every seventh node is too small.
fn allocatable(node: usize) -> Amounts {
    let size = node as i64 % 7;
    [100 + 16_000 * size, (1 + 64 * size) << 30]
}

fn request(pod: usize) -> Amounts {
    [100 + 50 * (pod as i64 % 5), (1 + pod as i64 % 3) << 28]
}

/// The example CoolNodes in native Rust, over plain arrays.
struct Native {
    allocatable: Vec<Amounts>,
    held: Vec<Amounts>,
    max_percent: i64,
}

impl Native {
    fn heat(&self, request: Amounts, node: u32) -> i64 {
        let (held, allocatable) = (self.held[node as usize], self.allocatable[node as usize]);
        let percent = |at: usize| (held[at] + request[at]) * 100 / allocatable[at].max(1);
        percent(0).max(percent(1))
    }

    fn filter(&self, request: Amounts, nodes: &[u32]) -> Vec<bool> {
        nodes.iter().map(|&node| self.heat(request, node) <= self.max_percent).collect()
    }

    fn score(&self, request: Amounts, nodes: &[u32]) -> Vec<i64> {
        nodes.iter().map(|&node| (100 - self.heat(request, node)).max(0)).collect()
    }
}

/// Seconds for each pod to filter every node and score those that pass.
///
/// The sandboxed figure is the host's clock around the plugin's calls. It includes creating the
/// instance, both crossings, copying nodes in and answers out, and the plugin's reads of the
/// cluster. The native figure is two function calls. Neither includes the framework's own work.
fn sandbox(plugin: &str, nodes: usize, pods: usize) -> Result<Value> {
    let mut host = Host::new()?;
    host.load(plugin)?;
    let config = (Config::empty().queue_sort("PrioritySort").bind("DefaultBinder"))
        .multi_point("CoolNodes", 1)
        .percentage_of_nodes_to_score(100);
    let report = Scheduler::new(&host, &config).run(&varied_cluster(nodes, pods)?)?;
    let usage = report.plugins.iter().find(|usage| usage.plugin == "CoolNodes");
    let sandboxed = usage.ok_or("CoolNodes did not run")?.timings.total_seconds;

    let mut native = black_box(Native {
        allocatable: (0..nodes).map(allocatable).collect(),
        held: vec![[0; 2]; nodes],
        max_percent: 80,
    });
    let (all, mut spent): (Vec<_>, _) = ((0..nodes as u32).collect(), Duration::ZERO);
    for placement in &report.placements {
        let wanted = request(serial(&placement.pod)?);
        let passed = timed(&mut spent, || native.filter(wanted, &all));
        let feasible: Vec<_> = all.iter().copied().filter(|&node| passed[node as usize]).collect();
        let scores = timed(&mut spent, || native.score(wanted, &feasible));

        // Following the sandbox's choices keeps both sides on the same nodes and loads.
        let chosen = serial(placement.node.as_deref().ok_or("too many pods for so few nodes")?)?;
        let score = feasible.binary_search(&(chosen as u32)).ok().map(|place| &scores[place]);
        if feasible.len() != placement.feasible_nodes || score != scores.iter().max() {
            return Err(format!("the two sides disagree on {}", placement.pod).into());
        }
        native.held[chosen] = [0, 1].map(|at| native.held[chosen][at] + wanted[at]);
    }
    Ok(json!({"sandboxed": sandboxed / pods as f64, "native": spent.as_secs_f64() / pods as f64}))
}

fn varied_cluster(nodes: usize, pods: usize) -> Result<Cluster> {
    let text = |[cpu, memory]: Amounts| (format!("{cpu}m"), memory.to_string());
    let nodes = (0..nodes).map(|n| {
        let (cpu, memory) = text(allocatable(n));
        node(&format!("node-{n:07}")).allocatable("cpu", &cpu).allocatable("memory", &memory)
    });
    let pods = (0..pods).map(|n| {
        let (cpu, memory) = text(request(n));
        pod(&format!("pod-{n:07}")).requests("cpu", &cpu).requests("memory", &memory)
    });
    Ok(cluster().with_all(nodes).with_all(pods).build()?)
}

/// The number at the end of a name.
fn serial(name: &str) -> Result<usize> {
    Ok(name.rsplit('-').next().unwrap_or_default().parse()?)
}

fn timed<T>(spent: &mut Duration, work: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = black_box(work());
    *spent += start.elapsed();
    result
}

/// The median seconds of a whole test, leaving out the first run, which compiles the guests.
fn typical(test: fn() -> Result<()>) -> Result<f64> {
    test()?;
    let mut times = [Duration::ZERO; 51];
    times.iter_mut().try_for_each(|time| timed(time, test))?;
    times.sort_unstable();
    Ok(times[times.len() / 2].as_secs_f64())
}

fn descheduler_test() -> Result<()> {
    let web = pod("web").label("app", "web").on("a");
    let cluster = cluster().with(node("a")).with(node("b")).with(web).build()?;
    let fake = FakePlugin::deschedule("Fake");
    fake.on(Point::Deschedule, Reactor::evict_matching("app=web")?);
    let policy = Policy::default().profile(Profile::new("test").plugin(&fake));
    let report = Descheduler::new(&Host::with_fakes([fake])?, &policy).run(&cluster)?;
    assert_eq!(report.evictions.len(), 1);
    Ok(())
}

fn scheduler_test() -> Result<()> {
    let cluster = cluster().with(node("a")).with(node("b")).with(pod("web")).build()?;
    let fake = FakePlugin::at("Fake", [Point::Filter]);
    fake.on(Point::Filter, Reactor::pass_nodes(["b"]));
    let config = Config::default().filter("Fake");
    let report = Scheduler::new(&Host::with_fakes([fake])?, &config).run(&cluster)?;
    assert_eq!(report.node_of("default/web"), Some("b"));
    Ok(())
}
