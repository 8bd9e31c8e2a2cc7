//! Draws a table of throughputs, as `compare` prints it, as an SVG bar chart.

use std::io::{self, Write};

const COLOURS: [&str; 6] = ["#0b62d6", "#d55e00", "#e6b23c", "#009e73", "#cc79a7", "#777777"];

// In pixels.
const WIDTH: usize = 760;
const BARS_LEFT: usize = 240;
const BARS_TOP: usize = 68;
const LONGEST_BAR: f64 = 400.0;
const BAR_PITCH: usize = 14;
const CASE_GAP: usize = 10;
const LEGEND_PITCH: usize = 86;

struct Table<'a> {
    servers: Vec<&'a str>,
    cases: Vec<Case<'a>>,
}

struct Case<'a> {
    name: &'a str,
    /// Each server's thousands of requests a second.
    rates: Vec<f64>,
    /// The first server's against the best of the others, as the table gives it.
    ratio: &'a str,
}

/// Draws the table whose first cell is `title`, out of the Markdown on standard input.
pub fn run(title: &str) -> io::Result<()> {
    let markdown = io::read_to_string(io::stdin())?;
    let table = Table::find(&markdown, title).map_err(io::Error::other)?;
    io::stdout().write_all(table.svg().as_bytes())
}

fn cells(line: &str) -> Vec<&str> {
    line.trim().trim_matches('|').split('|').map(str::trim).collect()
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

impl<'a> Table<'a> {
    fn find(markdown: &'a str, title: &str) -> Result<Self, String> {
        let mut rows = markdown
            .lines()
            .skip_while(|line| !line.starts_with('|') || cells(line)[0] != title)
            .take_while(|line| line.starts_with('|'));
        let header = cells(rows.next().ok_or(format!("the input has no table named '{title}'"))?);
        let servers = header.get(1..header.len() - 1).unwrap_or_default().to_vec();
        if !(2..=COLOURS.len()).contains(&servers.len()) {
            return Err(format!("a chart compares 2 to {} servers", COLOURS.len()));
        }
        let case = |row| Case::parse(row, servers.len()).ok_or(format!("not a row of throughputs: {row}"));
        let cases = rows.skip(1).map(case).collect::<Result<Vec<_>, _>>()?;
        if cases.is_empty() {
            return Err(format!("the table '{title}' has no rows"));
        }
        Ok(Table { servers, cases })
    }

    fn svg(&self) -> String {
        let case_pitch = self.servers.len() * BAR_PITCH + CASE_GAP;
        let height = BARS_TOP + self.cases.len() * case_pitch + CASE_GAP;
        // The chart brings its own background, so that it reads the same on a light page and a dark one.
        let mut lines = vec![
            format!(
                r##"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="13" fill="#1f2328">"##
            ),
            format!(r#"<rect width="{WIDTH}" height="{height}" rx="8" fill="white"/>"#),
            format!(
                r#"<text x="{}" y="26" text-anchor="middle">Requests a second. Each case is scaled to the best of the other servers.</text>"#,
                WIDTH / 2
            ),
        ];
        for (at, (server, colour)) in self.servers.iter().zip(COLOURS).enumerate() {
            let x = BARS_LEFT + at * LEGEND_PITCH;
            lines.push(format!(r#"<rect x="{x}" y="41" width="12" height="12" fill="{colour}"/>"#));
            lines.push(format!(r#"<text x="{}" y="52">{}</text>"#, x + 16, escape(server)));
        }
        let longest = self.cases.iter().flat_map(Case::shares).fold(0.0, f64::max);
        for (at, case) in self.cases.iter().enumerate() {
            lines.extend(case.draw(BARS_TOP + at * case_pitch, LONGEST_BAR / longest));
        }
        lines.join("\n") + "\n</svg>\n"
    }
}

impl<'a> Case<'a> {
    fn parse(row: &'a str, servers: usize) -> Option<Self> {
        let [name, ref figures @ .., ratio] = cells(row)[..] else { return None };
        let rate = |figure: &&str| {
            figure.split_once("k/s")?.0.parse().ok().filter(|rate: &f64| rate.is_finite() && *rate > 0.0)
        };
        let rates: Vec<_> = figures.iter().map(rate).collect::<Option<_>>()?;
        (rates.len() == servers).then_some(Case { name, rates, ratio })
    }

    /// Cases differ a hundredfold, so no one scale of rates would show them all.
    fn shares(&self) -> impl Iterator<Item = f64> {
        let best_other = self.rates[1..].iter().copied().fold(0.0, f64::max);
        self.rates.iter().map(move |rate| rate / best_other)
    }

    fn draw(&self, top: usize, pixels_per_share: f64) -> Vec<String> {
        let (x, y) = (BARS_LEFT - 10, top + self.rates.len() * BAR_PITCH / 2 + 4);
        let mut lines =
            vec![format!(r#"<text x="{x}" y="{y}" text-anchor="end">{}</text>"#, escape(self.name))];
        for (at, (share, colour)) in self.shares().zip(COLOURS).enumerate() {
            let (y, width) = (top + at * BAR_PITCH, (share * pixels_per_share).round() as usize);
            let (weight, ratio) = match at {
                0 => ("bold", format!(" ({})", escape(self.ratio))),
                _ => ("normal", String::new()),
            };
            lines.push(format!(
                r#"<rect x="{BARS_LEFT}" y="{y}" width="{width}" height="12" fill="{colour}"/>"#
            ));
            lines.push(format!(
                r#"<text x="{}" y="{}" font-size="11" font-weight="{weight}">{}k{ratio}</text>"#,
                BARS_LEFT + width + 5,
                y + 10,
                self.rates[at]
            ));
        }
        lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::{self, Figure};

    fn printed(title: &str, figures: [Figure; 3]) -> String {
        let header = report::header(title, &["ours", "one", "two"].map(String::from));
        format!("{header}\n{}\n\n", report::row("GET <key>", &figures))
    }

    #[test]
    fn the_named_table_is_drawn_in_proportion() {
        let page = printed("memory", [1.0; 3].map(Figure::Bytes))
            + &printed("core", [400e3, 100e3, 200e3].map(Figure::Rate))
            + &printed("types", [1e3; 3].map(Figure::Rate));
        let svg = Table::find(&page, "core").unwrap().svg();
        for expected in [r#"width="400""#, r#"width="100""#, r#"width="200""#, ">400k (2.00x)<"] {
            assert!(svg.contains(expected), "{expected} is not in {svg}");
        }
        assert_eq!(svg.matches("GET &lt;key&gt;").count(), 1);
    }

    #[test]
    fn anything_but_a_comparison_of_throughputs_is_refused() {
        for (page, reason) in [
            ("core", "no table named"),
            ("| core |", "2 to 6 servers"),
            ("| core | a | b | ratio |\n|---|", "no rows"),
            ("| core | a | b | ratio |\n|---|\n| GET | 1k/s | 1x |", "not a row"),
            ("| core | a | b | ratio |\n|---|\n| GET | 1k/s | 0k/s | 1x |", "not a row"),
            (&printed("core", [1.0; 3].map(Figure::Bytes)), "not a row"),
        ] {
            assert!(Table::find(page, "core").is_err_and(|error| error.contains(reason)), "{page}");
        }
    }
}
