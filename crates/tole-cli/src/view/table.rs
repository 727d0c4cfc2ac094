//! Columns that fit the terminal.

use console::{Alignment, Term, measure_text_width, pad_str};

use super::output::width;
use super::paint;
use super::text::fit;

const GAP: &str = "  ";
const NARROWEST: usize = 12;

#[derive(Clone, Copy)]
pub(crate) enum Column {
    Left(&'static str),
    Right(&'static str),
    /// Gives way when the table is too wide.
    Flexible(&'static str),
}

pub(crate) struct Table<const N: usize> {
    columns: [Column; N],
    rows: Vec<[String; N]>,
}

impl<const N: usize> Table<N> {
    pub(crate) fn new(columns: [Column; N]) -> Self {
        let title = |(Column::Left(title) | Column::Right(title) | Column::Flexible(title))| {
            paint::faint(title).to_string()
        };
        Self { columns, rows: vec![columns.map(title)] }
    }

    pub(crate) fn row(&mut self, cells: [String; N]) {
        self.rows.push(cells);
    }

    pub(crate) fn render(&self) -> String {
        let widest = |at: usize| self.rows.iter().map(|row| measure_text_width(&row[at])).max();
        let mut widths: [usize; N] = std::array::from_fn(|at| widest(at).unwrap_or(0));
        let whole = widths.iter().sum::<usize>() + GAP.len() * (N - 1);
        let excess = whole.saturating_sub(width(&Term::stdout()));
        for (width, column) in widths.iter_mut().zip(self.columns) {
            if matches!(column, Column::Flexible(_)) {
                *width = width.saturating_sub(excess).max(NARROWEST.min(*width));
            }
        }
        let cell = |at: usize, text: &str| {
            let is_right = matches!(self.columns[at], Column::Right(_));
            let side = if is_right { Alignment::Right } else { Alignment::Left };
            pad_str(&fit(text, widths[at]), widths[at], side, None).into_owned()
        };
        let row = |row: &[String; N]| {
            let cells: [String; N] = std::array::from_fn(|at| cell(at, &row[at]));
            format!("{}\n", cells.join(GAP).trim_end())
        };
        self.rows.iter().map(row).collect()
    }
}
