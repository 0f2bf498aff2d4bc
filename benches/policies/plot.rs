//! A dot plot of ratios on a logarithmic scale: peak memory on the left, GC time on the right.

/// A program, and each setup's two ratios. The first setup is the baseline, and is the line at 1.
pub type Row<const SETUPS: usize> = (&'static str, [[f64; 2]; SETUPS]);

const COLOURS: [&str; 4] = ["#e69f00", "#56b4e9", "#cc79a7", "#005a32"];
const LEFT: f64 = 130.0;
const PANEL: f64 = 340.0;
const GAP: f64 = 30.0;
const TOP: f64 = 80.0;
const ROW: f64 = 40.0;
/// The axis runs from 2^-RANGE to 2^RANGE.
const RANGE: i32 = 3;

fn text(x: f64, y: f64, anchor: &str, words: &str) -> String {
    format!(r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}">{words}</text>"#)
}

fn dot(x: f64, y: f64, setup: usize) -> String {
    format!(r#"<circle cx="{x:.1}" cy="{y:.1}" r="4.5" fill="{}"/>"#, COLOURS[setup - 1])
}

pub fn svg<const SETUPS: usize>(setups: &[&str; SETUPS], rows: &[Row<SETUPS>]) -> String {
    let (width, bottom) = (LEFT + 2.0 * (PANEL + GAP), TOP + ROW * rows.len() as f64);
    let range = f64::from(RANGE);
    let mut parts = vec![format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {}" font-family="sans-serif" font-size="12"><rect width="100%" height="100%" fill="white"/>"#,
        bottom + 30.0
    )];
    for (setup, name) in setups.iter().enumerate().skip(1) {
        let x = 30.0 + 215.0 * (setup - 1) as f64;
        parts.extend([dot(x, 20.0, setup), text(x + 10.0, 24.0, "start", name)]);
    }
    for (row, (name, _)) in rows.iter().enumerate() {
        let y = TOP + ROW * row as f64;
        if row % 2 == 1 {
            parts.push(format!(
                r##"<rect y="{y}" width="{width}" height="{ROW}" fill="#f4f4f4"/>"##
            ));
        }
        parts.push(text(LEFT - 20.0, y + ROW / 2.0 + 4.0, "end", name));
    }
    for (panel, title) in ["Peak memory", "GC time"].into_iter().enumerate() {
        let centre = LEFT + PANEL / 2.0 + (PANEL + GAP) * panel as f64;
        let x = |ratio: f64| centre + ratio.log2().clamp(-range, range) / range * PANEL / 2.0;
        parts.push(text(
            centre,
            TOP - 14.0,
            "middle",
            &format!("{title}, against {} (left is better)", setups[0]),
        ));
        for ratio in (-RANGE..=RANGE).map(|power| 2f64.powi(power)) {
            let (x, colour) = (x(ratio), if ratio == 1.0 { "#333" } else { "#ddd" });
            parts.push(format!(r#"<path d="M{x:.1} {TOP}V{bottom}" stroke="{colour}"/>"#));
            parts.push(text(x, bottom + 16.0, "middle", &ratio.to_string()));
        }
        for (row, (_, ratios)) in rows.iter().enumerate() {
            for (setup, ratio) in ratios.iter().map(|pair| pair[panel]).enumerate().skip(1) {
                let y = TOP + ROW * (row as f64 + setup as f64 / SETUPS as f64);
                parts.push(dot(x(ratio), y, setup));
                if ratio.log2().abs() > range {
                    let (shift, anchor) = if ratio < 1.0 { (8.0, "start") } else { (-8.0, "end") };
                    parts.push(text(x(ratio) + shift, y + 4.0, anchor, &format!("{ratio:.2}")));
                }
            }
        }
    }
    parts.join("\n") + "\n</svg>\n"
}
