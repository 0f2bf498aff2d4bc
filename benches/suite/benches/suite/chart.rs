//! Draws tallyheap's ratios to its peers, as bars that start from 1 on a logarithmic axis.

use std::fmt::{self, Write};

use tallyheap_suite::Program;

use crate::contender::Contender;
use crate::measure::{Cost, Row, find};
use crate::targets::thread_count;

const WIDTH: f64 = 880.0;
const TOP: f64 = 92.0;
const BAR: f64 = 12.0;
const GAP: f64 = 9.0;
const PANEL_WIDTH: f64 = 310.0;
/// The room for a figure beyond the longest bar.
const MARGIN: f64 = 34.0;
const COLOURS: [&str; 4] = ["#3b82d6", "#e08a2e", "#3aa17e", "#a974d1"];

/// It has its own background, so it is legible even on a page that has the other scheme.
const STYLE: &str = "\
text { font: 12px system-ui, sans-serif; fill: #1f2328 }
.head { font-weight: 600; font-size: 13px } .small { font-size: 10.5px }
.paper { fill: #fff } line { stroke: #e1e5ea } line.even { stroke: #59636e }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .paper { fill: #0d1117 }
  line { stroke: #2a313a } line.even { stroke: #9198a1 }
}";

/// One program against one peer, with a ratio for each number of threads that it ran on.
struct Group {
    program: Program,
    peer: Contender,
    ratios: Vec<Option<Cost>>,
}

fn groups(rows: &[Row], threads: &[u16]) -> Vec<Group> {
    let mut groups = Vec::<Group>::new();
    for series in rows.iter().flat_map(|row| &row.peers) {
        let (program, peer) = (series.job.program, series.contender);
        if !groups.iter().any(|group| (group.program, group.peer) == (program, peer)) {
            let ratios = threads.iter().map(|&n| find(rows, program, n)?.against(peer)).collect();
            groups.push(Group { program, peer, ratios });
        }
    }
    groups
}

#[derive(Default)]
struct Canvas(String);

impl Canvas {
    fn text(&mut self, (x, y): (f64, f64), anchor: &str, class: &str, text: &str) -> fmt::Result {
        let place = format!(r#"x="{x:.1}" y="{y:.1}" text-anchor="{anchor}""#);
        writeln!(self.0, r#"<text {place} class="{class}">{text}</text>"#)
    }

    fn line(&mut self, (x1, y1): (f64, f64), (x2, y2): (f64, f64), class: &str) -> fmt::Result {
        let ends = format!(r#"x1="{x1:.1}" y1="{y1:.1}" x2="{x2:.1}" y2="{y2:.1}""#);
        writeln!(self.0, r#"<line {ends} class="{class}"/>"#)
    }

    fn bar(&mut self, (x, y): (f64, f64), width: f64, series: usize) -> fmt::Result {
        let (height, fill) = (BAR - 2.0, COLOURS[series % COLOURS.len()]);
        let size = format!(r#"width="{width:.1}" height="{height}""#);
        writeln!(self.0, r#"<rect x="{x:.1}" y="{y:.1}" {size} fill="{fill}"/>"#)
    }

    fn panel(
        &mut self,
        groups: &[Group],
        (left, pitch): (f64, f64),
        title: &str,
        part: fn(&Cost) -> f64,
    ) -> fmt::Result {
        let ratios = groups.iter().flat_map(|group| group.ratios.iter().flatten());
        let (low, high) = (ratios.map(|ratio| part(ratio).log2()))
            .fold((-1f64, 1f64), |(low, high), log| (low.min(log), high.max(log)));
        let x =
            |log: f64| left + MARGIN + (log - low) / (high - low) * (PANEL_WIDTH - 2.0 * MARGIN);
        self.text((x(0.0), TOP - 28.0), "middle", "head", title)?;
        for log in low.ceil() as i32..=high.floor() as i32 {
            let (x, bottom) = (x(log.into()), TOP + pitch * groups.len() as f64);
            self.line((x, TOP - 4.0), (x, bottom), if log == 0 { "even" } else { "grid" })?;
            let tick = format!("{}{}", if log < 0 { "1/" } else { "" }, 1u64 << log.abs());
            self.text((x, TOP - 9.0), "middle", "small", &tick)?;
        }
        for (row, group) in groups.iter().enumerate() {
            for (series, ratio) in group.ratios.iter().enumerate() {
                let Some(ratio) = ratio.as_ref().map(part) else { continue };
                let y = TOP + pitch * row as f64 + GAP / 2.0 + BAR * series as f64 + 1.0;
                let (start, end) = (x(0.0), x(ratio.log2()));
                self.bar((start.min(end), y), (end - start).abs(), series)?;
                let (x, anchor) =
                    if ratio < 1.0 { (end - 4.0, "end") } else { (end + 4.0, "start") };
                self.text((x, y + 9.0), anchor, "small", &format!("{ratio:.2}"))?;
            }
        }
        Ok(())
    }
}

pub fn draw(rows: &[Row], threads: &[u16]) -> Result<String, fmt::Error> {
    let groups = groups(rows, threads);
    let pitch = BAR * threads.len() as f64 + GAP;
    let mut canvas = Canvas::default();
    let title = "tallyheap as a multiple of each peer: left of 1 is better";
    canvas.text((16.0, 28.0), "start", "head", title)?;
    for (series, &count) in threads.iter().enumerate() {
        let x = WIDTH - 96.0 * (threads.len() - series) as f64;
        canvas.bar((x, 19.0), 14.0, series)?;
        canvas.text((x + 20.0, 28.0), "start", "key", &thread_count(count))?;
    }
    for (row, &Group { program, peer, .. }) in groups.iter().enumerate() {
        let top = TOP + pitch * row as f64;
        let baseline = top + pitch / 2.0 + 4.0;
        if row == 0 || groups[row - 1].program != program {
            canvas.line((16.0, top), (WIDTH - 16.0, top), "grid")?;
            canvas.text((16.0, baseline), "start", "head", &program.to_string())?;
        }
        canvas.text((150.0, baseline), "start", "peer", peer.name(program))?;
    }
    canvas.panel(&groups, (220.0, pitch), "Time", |ratio| ratio.time)?;
    canvas.panel(&groups, (550.0, pitch), "Peak resident size", |ratio| ratio.memory)?;

    let (height, body) = (TOP + pitch * groups.len() as f64 + 16.0, canvas.0);
    Ok(format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" role="img">
<title>{title}</title>
<style>{STYLE}</style>
<rect class="paper" width="100%" height="100%" rx="6"/>
{body}</svg>
"#
    ))
}
