//! A server under measurement, loadwatch or a peer: started on loopback, asked over HTTP, and watched through /proc.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use crate::Bench;
use crate::measure::Cost;

/// Only the largest cases come near this.
const PATIENCE: Duration = Duration::from_secs(1200);

pub struct Server {
    child: Child,
    address: SocketAddr,
    log: PathBuf,
    pub started: Instant,
}

impl Bench<'_> {
    /// `loadwatch run` with these flags, exporting to `collector` if there is one.
    pub fn agent(&self, flags: &[String], collector: Option<SocketAddr>) -> Result<Server> {
        Server::start(self.dir.join("agent.log"), |address| {
            let mut command = Command::new(&self.options.program);
            command.env_clear().arg("run").args(flags).arg(format!("--web.listen-address={address}"));
            command.envs(collector.map(|address| ("OTEL_EXPORTER_OTLP_ENDPOINT", format!("http://{address}"))));
            command
        })
    }
}

impl Server {
    pub fn start(log: PathBuf, command: impl FnOnce(SocketAddr) -> Command) -> Result<Server> {
        let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        let (mut command, file) = (command(address), File::create(&log)?);
        command.stdout(file.try_clone()?).stderr(file);
        let started = Instant::now();
        let child = command.spawn().with_context(|| format!("cannot run {}", command.get_program().display()))?;
        Ok(Server { child, address, log, started })
    }

    pub fn get(&self, path: &str) -> Result<String> {
        let mut stream = TcpStream::connect(self.address)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.write_all(format!("GET {path} HTTP/1.0\r\nHost: {}\r\n\r\n", self.address).as_bytes())?;
        let mut reply = String::new();
        stream.read_to_string(&mut reply)?;
        ensure!(reply.split(' ').nth(1) == Some("200"), "{path} gave {:?}", reply.lines().next());
        Ok(reply)
    }

    /// The typical time that a request takes.
    pub fn time(&self, path: &str) -> Result<Cost> {
        let once = |_| {
            let began = Instant::now();
            self.get(path).map(|_| Cost { time: began.elapsed(), memory: None })
        };
        let typical = Cost::typical((0..21).map(once).collect::<Result<_>>()?);
        Ok(Cost { memory: Some(self.peak_memory()?), ..typical })
    }

    /// Waits until the series of each metric sum to its number, and gives the cost since `began`.
    pub fn reach(&mut self, began: Instant, wanted: &[(&str, u64)]) -> Result<Cost> {
        loop {
            let scrape = self.get("/metrics").unwrap_or_default();
            let time = began.elapsed();
            let seen: Vec<_> = wanted.iter().map(|(name, _)| sum(&scrape, name)).collect();
            if wanted.iter().zip(&seen).all(|((_, count), seen)| *seen == Some(*count)) {
                return Ok(Cost { time, memory: Some(self.peak_memory()?) });
            }
            let passed = |((name, count), seen): (&(&str, u64), _)| name.ends_with("_total") && seen > &Some(*count);
            if wanted.iter().zip(&seen).any(passed) || time > PATIENCE || self.child.try_wait()?.is_some() {
                bail!("wanted {wanted:?} and saw {seen:?}. The log:\n{}", fs::read_to_string(&self.log)?);
            }
            // Asking takes processor time from the server, so it is done only often enough for an error of 2%.
            sleep((time / 50).max(Duration::from_millis(1)));
        }
    }

    /// Waits until a loadwatch that has just started has counted these rows.
    pub fn catch_up(&mut self, good: u64, bad: u64) -> Result<Cost> {
        let rows = [("loadwatch_rows_succeeded_total", good), ("loadwatch_rows_failed_total", bad)];
        let wanted: Vec<_> =
            rows.into_iter().filter(|(_, count)| *count > 0).chain([("loadwatch_catching_up", 0)]).collect();
        self.reach(self.started, &wanted)
    }

    /// Waits until its log has this text.
    pub fn await_log(&mut self, text: &str) -> Result<()> {
        loop {
            let log = fs::read_to_string(&self.log)?;
            if log.contains(text) {
                return Ok(());
            }
            let is_at_work = self.started.elapsed() < PATIENCE && self.child.try_wait()?.is_none();
            ensure!(is_at_work, "`{text}` is not in the log:\n{log}");
            sleep(Duration::from_millis(20));
        }
    }

    fn proc(&self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.child.id()).into()
    }

    pub fn peak_memory(&self) -> Result<u64> {
        let status = fs::read_to_string(self.proc("status"))?;
        let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
        Ok(kibibytes.context("no VmHWM in /proc")?.trim().parse::<u64>()? * 1024)
    }

    pub fn descriptors(&self) -> Result<usize> {
        Ok(fs::read_dir(self.proc("fd"))?.count())
    }

    /// Processor time so far, of all its threads, to a hundredth of a second.
    pub fn processor_time(&self) -> Result<Duration> {
        let stat = fs::read_to_string(self.proc("stat"))?;
        let after_name = stat.rsplit(") ").next().unwrap_or_default();
        let user_and_system = after_name.split(' ').skip(11).take(2).map(str::parse::<u64>);
        Ok(Duration::from_millis(10 * user_and_system.sum::<Result<u64, _>>()?))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Either fails only if the process has already ended.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// The sum of a metric's series in a scrape, if it has any.
pub fn sum(scrape: &str, name: &str) -> Option<u64> {
    let series = scrape.lines().filter_map(|line| line.strip_prefix(name)).filter(|rest| rest.starts_with(['{', ' ']));
    series.filter_map(|rest| rest.rsplit(' ').next()?.parse::<f64>().ok()).reduce(|a, b| a + b).map(|sum| sum as u64)
}
