//! Lets contenders take turns, so that a slow spell of the machine hits them all, and prints the result.

use std::time::Duration;

use anyhow::Result;

use crate::load::Calls;
use crate::server::Server;

/// The JVM compiles a route only after many calls, and its compiler takes a core while it does.
const WARM_UP_ROUNDS: u32 = 10;

pub struct Race {
    pub rounds: u32,
    pub turn: Duration,
}

pub struct Contender<'a> {
    pub name: &'a str,
    pub calls: Calls,
    /// The process to account for, if the benchmark started one.
    pub server: Option<&'a Server>,
}

#[derive(Default)]
struct Tally {
    times: Vec<Duration>,
    elapsed: Duration,
    cpu: Duration,
}

impl Tally {
    /// In milliseconds. `times` has to be sorted.
    fn percentile(&self, percent: usize) -> f64 {
        self.times[(self.times.len() * percent).div_ceil(100) - 1].as_secs_f64() * 1e3
    }

    fn per_second(&self) -> f64 {
        self.times.len() as f64 / self.elapsed.as_secs_f64()
    }
}

pub fn start_table(title: &str) {
    println!("\n## {title}\n");
    println!(
        "| Workload | Connections | Served by | p50, ms | p99, ms | Calls/s | p50 ratio | Calls/s ratio | CPU, ms a call | Peak MiB |"
    );
    println!("|---|--:|---|--:|--:|--:|--:|--:|--:|--:|");
}

impl Race {
    /// Prints a row for each contender, with ratios to the first.
    pub fn run(&self, workload: &str, connections: &[usize], contenders: &[Contender]) -> Result<()> {
        Self { rounds: WARM_UP_ROUNDS, ..*self }.take_turns(4, contenders)?;
        for &connections in connections {
            let tallies = self.take_turns(connections, contenders)?;
            for (Contender { name, server, .. }, tally) in contenders.iter().zip(&tallies) {
                let (p50, p99, rate) = (tally.percentile(50), tally.percentile(99), tally.per_second());
                let ratios =
                    format!("{:.2} | {:.2}", p50 / tallies[0].percentile(50), rate / tallies[0].per_second());
                let cost = match server {
                    Some(server) => {
                        format!(
                            "{:.3} | {:.1}",
                            tally.cpu.as_secs_f64() * 1e3 / tally.times.len() as f64,
                            server.peak_mebibytes()?
                        )
                    }
                    None => " | ".to_owned(),
                };
                println!(
                    "| {workload} | {connections} | {name} | {p50:.3} | {p99:.2} | {rate:.0} | {ratios} | {cost} |"
                );
            }
        }
        Ok(())
    }

    fn take_turns(&self, connections: usize, contenders: &[Contender]) -> Result<Vec<Tally>> {
        let mut tallies: Vec<_> = contenders.iter().map(|_| Tally::default()).collect();
        for _ in 0..self.rounds {
            for (Contender { calls, server, .. }, tally) in contenders.iter().zip(&mut tallies) {
                let cpu = || server.map_or(Ok(Duration::ZERO), Server::cpu_time);
                let before = cpu()?;
                let (times, elapsed) = calls.repeat(connections, self.turn)?;
                tally.cpu += cpu()?.saturating_sub(before);
                tally.times.extend(times);
                tally.elapsed += elapsed;
            }
        }
        tallies.iter_mut().for_each(|tally| tally.times.sort());
        Ok(tallies)
    }
}
