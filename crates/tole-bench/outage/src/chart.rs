//! Latency through an outage, as an SVG that reads on light and dark backgrounds.

use std::collections::BTreeMap;
use std::ops::Range;

const LEFT: f64 = 44.0;
const TOP: f64 = 104.0;
const WIDTH: f64 = 252.0;
const HEIGHT: f64 = 130.0;
const GAP: [f64; 2] = [22.0, 78.0];
/// The latency at the top of a panel, in seconds.
const SLOWEST: f64 = 4.6;
/// Mid-tones, with enough contrast against both white and near-black.
const INK: &str = "#768390";
const TOLE: &str = "#1f9d6b";
const PEER: &str = "#d9692a";

pub struct Chart {
    /// In seconds from the start, like `length`.
    pub outage: Range<f64>,
    pub length: f64,
    /// Three with patience and three without, a row for each kind.
    pub panels: Vec<Panel>,
}

pub struct Panel {
    pub name: &'static str,
    pub note: String,
    pub is_tole: bool,
    pub has_patience: bool,
    pub dots: Vec<Dot>,
}

pub struct Dot {
    pub at: f64,
    pub seconds: f64,
}

impl Chart {
    pub fn svg(&self) -> String {
        let (width, height) = (LEFT + 3.0 * (WIDTH + GAP[0]), TOP + 2.0 * HEIGHT + GAP[1] + 48.0);
        let title = "How long each call takes while the primary hangs";
        let mut svg = format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" role="img" font-family="system-ui, sans-serif" font-size="12" fill="{INK}">
<title>{title}</title>
<text x="{LEFT}" y="24" font-size="18" font-weight="600">{title}</text>
<text x="{LEFT}" y="44" font-size="13">20 callers and a healthy reserve. The primary hangs in the shaded time. A larger dot is more calls.</text>
<text x="{}" y="{}" text-anchor="middle">When the call started</text>
"#,
            width / 2.0,
            height - 8.0,
        );
        for (row, has_patience) in [false, true].into_iter().enumerate() {
            let panels = self.panels.iter().filter(|panel| panel.has_patience == has_patience);
            for (column, panel) in panels.enumerate() {
                let x = LEFT + column as f64 * (WIDTH + GAP[0]);
                let y = TOP + row as f64 * (HEIGHT + GAP[1]);
                svg += &format!("<g transform=\"translate({x} {y})\">\n");
                svg += &self.axes(column == 0);
                svg += &self.plot(panel);
                svg += "</g>\n";
            }
        }
        svg + "</svg>\n"
    }

    fn x(&self, at: f64) -> f64 {
        at / self.length * WIDTH
    }

    fn axes(&self, labelled: bool) -> String {
        let (from, to) = (self.x(self.outage.start), self.x(self.outage.end));
        let mut svg = format!(
            r#"<rect x="{from:.0}" width="{:.0}" height="{HEIGHT}" opacity=".14"/>"#,
            to - from
        );
        for seconds in 0..=SLOWEST as u32 {
            let y = y(seconds.into());
            svg += &format!(r#"<path d="M0 {y:.0}h{WIDTH}" stroke="{INK}" opacity=".3"/>"#);
            if labelled {
                svg += &format!(
                    r#"<text x="-8" y="{y:.0}" dy="4" text-anchor="end">{seconds} s</text>"#
                );
            }
        }
        for at in (0..self.length as u32).step_by(10) {
            let (x, y) = (self.x(at.into()), HEIGHT + 16.0);
            svg += &format!(r#"<text x="{x:.0}" y="{y}" text-anchor="middle">{at} s</text>"#);
        }
        svg + "\n"
    }

    fn plot(&self, panel: &Panel) -> String {
        let Panel { name, note, is_tole, dots, .. } = panel;
        let mut svg = format!(
            r#"<text y="-25" font-size="13" font-weight="600">{name}</text><g fill="{}"><text y="-7" font-size="15" font-weight="700">{note}</text>"#,
            if *is_tole { TOLE } else { PEER }
        );
        // Calls that would overlap share a dot, whose area shows how many they are.
        let mut cells = BTreeMap::<_, f64>::new();
        let snap = |position: f64| (position / 3.0).round() as i32 * 3;
        for dot in dots {
            *cells.entry((snap(self.x(dot.at)), snap(y(dot.seconds)))).or_default() += 1.0;
        }
        for ((x, y), calls) in cells {
            svg += &format!(r#"<circle cx="{x}" cy="{y}" r="{:.1}"/>"#, 1.2 + calls.sqrt() * 0.6);
        }
        svg + "</g>\n"
    }
}

fn y(seconds: f64) -> f64 {
    HEIGHT * (1.0 - seconds.min(SLOWEST) / SLOWEST)
}
