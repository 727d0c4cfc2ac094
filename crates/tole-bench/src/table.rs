//! The comparison as Markdown and as JSON.

use serde::Serialize;

use crate::clients::Client;
use crate::results::Row;
use crate::workloads::Goal;

/// Two tables: every figure, then every target. With `mark_saved`, older figures get a star.
pub fn markdown(rows: &[Row<'_>], mark_saved: bool) -> String {
    let mut columns: Vec<_> = rows.iter().flat_map(|row| row.cells.keys().copied()).collect();
    columns.sort();
    columns.dedup();
    let heads = ["Workload", "Unit"].into_iter().chain(columns.iter().map(|client| client.name()));
    let mut figures = vec![heads.map(String::from).collect()];
    let mut targets =
        vec![["Workload", "tole's runs", "Target", "Measured", "Met"].map(String::from).to_vec()];
    let mut any_saved = false;
    for row in rows {
        let name = format!("`{}`", row.workload.name);
        let mut line = vec![name.clone(), row.workload.unit.to_owned()];
        for client in &columns {
            let cell = row.cells.get(client);
            let saved = mark_saved && cell.is_some_and(|cell| !cell.fresh);
            any_saved |= saved;
            line.push(
                cell.map(|cell| number(cell.median)).unwrap_or_default()
                    + if saved { "*" } else { "" },
            );
        }
        figures.push(line);
        targets.extend(
            row.workload
                .goals
                .iter()
                .map(|&goal| [vec![name.clone()], verdict(row, goal)].concat()),
        );
    }
    let note = if any_saved { "\n* saved by an earlier run\n" } else { "" };
    format!("{}{note}\n{}", grid(&figures), grid(&targets))
}

fn verdict(row: &Row<'_>, goal: Goal) -> Vec<String> {
    let peer = row.best_peer().map_or("the best peer", |(client, _)| client.name());
    let (target, times) = match goal {
        Goal::Ahead(least) => (format!("at least {least}× cheaper than {peer}"), true),
        Goal::OfPeer(most) => (format!("at most {most}× {peer}"), true),
        Goal::OfFloor(most) => (format!("at most {most}× the floor"), true),
        Goal::AtMost(most) => (format!("at most {most}"), false),
    };
    let range = row.cells.get(&Client::Tole).filter(|cell| cell.least < cell.most);
    let range = range.map(|cell| format!("{} to {}", number(cell.least), number(cell.most)));
    let (measured, met) = row.judge(goal).map_or((String::new(), "unknown"), |(figure, met)| {
        (
            if times { format!("{figure:.2}×") } else { number(figure) },
            if met { "yes" } else { "**no**" },
        )
    });
    vec![range.unwrap_or_default(), target, measured, met.to_owned()]
}

/// Three significant digits, or all that stand before the point.
pub fn number(value: f64) -> String {
    let decimals = match value {
        _ if value.fract() == 0.0 => 0,
        100.0.. => 0,
        10.0.. => 1,
        1.0.. => 2,
        _ => 3,
    };
    format!("{value:.decimals$}")
}

/// A Markdown table, padded so that it also reads well in a terminal. The first line is its head.
pub fn grid(lines: &[Vec<String>]) -> String {
    let width =
        |column: usize| lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<_> = (0..lines[0].len()).map(width).collect();
    let rule = widths.iter().map(|&width| "-".repeat(width)).collect();
    let print = |line: &Vec<String>| {
        let cells: String =
            line.iter().zip(&widths).map(|(cell, width)| format!("| {cell:width$} ")).collect();
        cells + "|\n"
    };
    [&lines[0], &rule].into_iter().chain(&lines[1..]).map(print).collect()
}

pub fn json(rows: &[Row<'_>]) -> serde_json::Result<String> {
    #[derive(Serialize)]
    struct Line {
        workload: &'static str,
        tole: Option<f64>,
        best_peer: Option<f64>,
        best_peer_name: Option<&'static str>,
        floor: Option<f64>,
    }
    let line = |row: &Row<'_>| Line {
        workload: row.workload.name,
        tole: row.median(Client::Tole),
        best_peer: row.best_peer().map(|(_, median)| median),
        best_peer_name: row.best_peer().map(|(client, _)| client.name()),
        floor: row.median(Client::Floor),
    };
    serde_json::to_string(&rows.iter().map(line).collect::<Vec<_>>())
}
