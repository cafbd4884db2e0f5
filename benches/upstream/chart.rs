//! Draws `docs/batches.svg`: requests sent and refused over time, for us and for backon.

use std::time::Duration;

use plotters::prelude::*;

use crate::{
    clients::Client,
    on_paused_clock,
    service::{Limit, Service, Shape},
};

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/batches.svg");
const JOBS: u32 = 20_000;

pub fn draw() -> anyhow::Result<()> {
    let limit = Limit {
        shape: Shape::Shifting,
        per_second: 100,
        latency: Duration::from_millis(500),
        refusal_latency: Duration::from_millis(10),
        hints: false,
    };
    let runs = [Client::Upstream, Client::Backon(10)].map(|client| {
        on_paused_clock(async {
            let service = Service::new(limit);
            let lost = client.send(&service, 200, JOBS).await;
            let (seconds, refused) = (service.seconds(), service.refused());
            (
                format!("{}: {} s, {refused} refused, {lost} lost", client.name(), seconds.len()),
                seconds,
            )
        })
    });
    let longest = runs.iter().map(|(_, seconds)| seconds.len()).max().unwrap_or(0);
    let highest = runs.iter().flat_map(|(_, seconds)| seconds).map(|it| it.sent).max().unwrap_or(0);

    let page = SVGBackend::new(PATH, (800, 520)).into_drawing_area();
    page.fill(&WHITE)?;
    for (panel, (title, seconds)) in page.split_evenly((2, 1)).iter().zip(&runs) {
        let mut chart = ChartBuilder::on(panel)
            .caption(title, ("sans-serif", 20))
            .margin(12)
            .x_label_area_size(36)
            .y_label_area_size(50)
            .build_cartesian_2d(0..longest, 0..highest)?;
        chart
            .configure_mesh()
            .disable_mesh()
            .y_labels(5)
            .x_desc("seconds")
            .y_desc("requests a second")
            .draw()?;
        let (sent, refused) = seconds.iter().map(|it| (it.sent, it.refused)).unzip();
        let series: [(_, _, Vec<_>); 2] =
            [("sent", RGBColor(0, 114, 178), sent), ("refused", RGBColor(213, 94, 0), refused)];
        for (label, colour, counts) in series {
            chart
                .draw_series(LineSeries::new(counts.into_iter().enumerate(), colour))?
                .label(label)
                .legend(move |(x, y)| PathElement::new([(x, y), (x + 18, y)], colour));
        }
        chart.configure_series_labels().position(SeriesLabelPosition::UpperRight).draw()?;
    }
    page.present()?;
    println!("\nDrew {PATH}");
    Ok(())
}
