//! The latest figures of each client on each workload, saved so that one client can be timed again alone.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::Context;

use crate::clients::{Client, bench_folder};
use crate::measure::{Figures, Manner};
use crate::workloads::{Goal, Workload};

pub struct Results {
    file: PathBuf,
    figures: BTreeMap<String, Figures>,
    fresh: BTreeSet<(String, Client)>,
}

/// A workload's line of the table.
pub struct Row<'a> {
    pub workload: &'a Workload,
    pub cells: BTreeMap<Client, Cell>,
}

#[derive(Clone, Copy, Debug)]
pub struct Cell {
    pub median: f64,
    pub least: f64,
    pub most: f64,
    /// Measured just now, not loaded.
    pub fresh: bool,
}

impl Results {
    pub fn load(quick: bool, manner: Manner) -> anyhow::Result<Self> {
        let folder = bench_folder().join("target");
        std::fs::create_dir_all(&folder)?;
        // Figures taken in different ways are never compared.
        let ways = [(quick, "-quick"), (manner.apart, "-apart"), (manner.plain, "-plain")];
        let ways: String = ways.iter().filter(|(is_on, _)| *is_on).map(|(_, way)| *way).collect();
        let file = folder.join(format!("results{ways}.json"));
        let figures = match std::fs::read(&file) {
            Err(error) if error.kind() == ErrorKind::NotFound => BTreeMap::new(),
            saved => serde_json::from_slice(&saved?)
                .with_context(|| format!("delete {}", file.display()))?,
        };
        Ok(Self { file, figures, fresh: BTreeSet::new() })
    }

    pub fn record(&mut self, workload: &str, figures: Figures) -> anyhow::Result<()> {
        self.fresh.extend(figures.keys().map(|&client| (workload.to_owned(), client)));
        self.figures.entry(workload.to_owned()).or_default().extend(figures);
        Ok(std::fs::write(&self.file, serde_json::to_vec(&self.figures)?)?)
    }

    pub fn cell(&self, workload: &str, client: Client) -> Option<Cell> {
        let mut runs = self.figures.get(workload)?.get(&client)?.clone();
        runs.sort_by(f64::total_cmp);
        Some(Cell {
            least: *runs.first()?,
            most: *runs.last()?,
            median: f64::midpoint(runs[(runs.len() - 1) / 2], runs[runs.len() / 2]),
            fresh: self.fresh.contains(&(workload.to_owned(), client)),
        })
    }

    pub fn row<'a>(&self, workload: &'a Workload) -> Row<'a> {
        let cells = workload
            .clients
            .iter()
            .filter_map(|&client| Some((client, self.cell(workload.name, client)?)));
        Row { workload, cells: cells.collect() }
    }
}

impl Row<'_> {
    pub fn median(&self, client: Client) -> Option<f64> {
        self.cells.get(&client).map(|cell| cell.median)
    }

    pub fn best_peer(&self) -> Option<(Client, f64)> {
        let peers = self.cells.iter().filter(|(client, _)| client.is_peer());
        peers.map(|(&client, cell)| (client, cell.median)).min_by(|a, b| a.1.total_cmp(&b.1))
    }

    pub fn is_complete(&self) -> bool {
        self.cells.len() == self.workload.clients.len()
    }

    /// The figure that a goal is about, and whether it meets the goal.
    pub fn judge(&self, goal: Goal) -> Option<(f64, bool)> {
        let tole = self.median(Client::Tole)?;
        let at_most = |figure: f64, most| (figure, figure <= most);
        Some(match goal {
            Goal::Ahead(least) => {
                let lead = self.best_peer()?.1 / tole;
                (lead, lead >= least)
            }
            Goal::OfPeer(most) => at_most(tole / self.best_peer()?.1, most),
            Goal::OfFloor(most) => at_most(tole / self.median(Client::Floor)?, most),
            Goal::AtMost(most) => at_most(tole, most),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn goals_are_judged_by_medians_against_the_cheapest_peer() -> anyhow::Result<()> {
        let folder = tempfile::tempdir()?;
        let file = folder.path().join("results.json");
        let mut results = Results { file, figures: BTreeMap::new(), fresh: BTreeSet::new() };
        let workload = &crate::workloads::all(false)[0];
        let figures = [
            (Client::Tole, vec![90.0, 10.0, 20.0]),
            (Client::Floor, vec![9.0, 11.0]),
            (Client::Rig, vec![100.0]),
            (Client::Genai, vec![60.0]),
        ];
        results.record(workload.name, figures.into())?;
        let row = results.row(workload);
        assert_eq!(row.judge(Goal::Ahead(3.0)), Some((3.0, true)));
        assert_eq!(row.judge(Goal::Ahead(4.0)), Some((3.0, false)));
        assert_eq!(row.judge(Goal::OfFloor(1.5)), Some((2.0, false)));
        assert_eq!(row.judge(Goal::OfPeer(0.5)), Some((1.0 / 3.0, true)));
        assert!(!row.is_complete());
        Ok(())
    }
}
