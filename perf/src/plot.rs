//! Draws the paced rows' latencies by percentile.

use std::path::Path;

use anyhow::{Context, Result};
use hdrhistogram::Histogram;
use plotters::coord::Shift;
use plotters::prelude::*;

use crate::contest::Score;
use crate::rows;
use crate::workload::Events;

const PANELS: [(&str, &str); 2] = [
    ("publish_p99", "One publish call, nobody spinning"),
    ("latency_p50", "Publish to handler, spinning allowed"),
];
/// Okabe and Ito's, which people with colour blindness can tell apart. A library keeps its own.
const COLOURS: [(&str, RGBColor); 5] = [
    ("umbilical", RGBColor(213, 94, 0)),
    ("disruptor", RGBColor(0, 114, 178)),
    ("crossbeam-channel", RGBColor(0, 158, 115)),
    ("tokio", RGBColor(204, 121, 167)),
    ("bus", RGBColor(86, 180, 233)),
];
const FONT: &str = "sans-serif";
/// The percentile axis is logarithmic in rarity: 1 event in 100 is slower than the 99th.
const RAREST: f64 = 1e4;
const POINTS: u32 = 120;

pub fn draw(file: &Path, mix: Events) -> Result<()> {
    let page = SVGBackend::new(file, (1000, 440)).into_drawing_area();
    page.fill(&WHITE)?;
    let title = "Latency from the intended send time, at 100,000 events a second (lower is better)";
    let panels = page.margin(8, 0, 0, 0).titled(title, (FONT, 20))?.split_evenly((1, PANELS.len()));
    for (panel, (id, caption)) in panels.iter().zip(PANELS) {
        let row = rows::ALL.iter().find(|row| row.id == id).context("no such row")?;
        draw_panel(panel, caption, &(row.contest)(mix)?.run_each_library(row.unit)?)?;
    }
    Ok(page.present()?)
}

fn draw_panel(panel: &DrawingArea<SVGBackend, Shift>, title: &str, scores: &[Score]) -> Result<()> {
    let percentiles = (1.0..RAREST).log_scale().with_key_points(vec![2.0, 10.0, 1e2, 1e3, 1e4]);
    let points = scores.iter().flat_map(|score| curve(&score.latencies));
    let slowest = points.map(|(_, nanos)| nanos).fold(0.0, f64::max);
    let mut chart = ChartBuilder::on(panel)
        .caption(title, (FONT, 17))
        .margin(10)
        .margin_right(30)
        .x_label_area_size(42)
        .y_label_area_size(56)
        .build_cartesian_2d(percentiles, (10.0..slowest.max(1e6)).log_scale())?;
    chart
        .configure_mesh()
        .light_line_style(TRANSPARENT)
        .bold_line_style(BLACK.mix(0.1))
        .label_style((FONT, 15))
        .x_desc("percentile")
        .x_label_formatter(&|rarity| (100.0 - 100.0 / rarity).to_string())
        .y_label_formatter(&|&nanos| format!("{:?}", std::time::Duration::from_nanos(nanos as u64)))
        .draw()?;
    for (library, colour) in COLOURS {
        let Some(score) = scores.iter().find(|score| score.library() == library) else { continue };
        let style = colour.stroke_width(if library == "umbilical" { 3 } else { 2 });
        chart
            .draw_series(LineSeries::new(curve(&score.latencies), style))?
            .label(library)
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style));
    }
    let mut legend = chart.configure_series_labels();
    legend.position(SeriesLabelPosition::UpperLeft).background_style(WHITE.mix(0.8));
    Ok(legend.label_font((FONT, 15)).draw()?)
}

fn curve(latencies: &Histogram<u64>) -> impl Iterator<Item = (f64, f64)> {
    let rarities = (1..=POINTS).map(|point| RAREST.powf(f64::from(point) / f64::from(POINTS)));
    rarities.map(|rarity| (rarity, latencies.value_at_quantile(1.0 - 1.0 / rarity) as f64))
}
