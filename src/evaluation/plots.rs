//! DET curves and score histograms, as SVG.

use plotters::coord::Shift;
use plotters::prelude::*;
use statrs::distribution::{ContinuousCDF, Normal};

use super::run::Results;
use super::summary::SystemScores;

type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

/// Okabe and Ito's colours, which colour-blind readers can tell apart.
const COLOURS: [RGBColor; 6] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(60, 60, 60),
];
const DET_PERCENTS: [f64; 9] = [0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0, 20.0, 40.0];
const BINS: usize = 60;
const FONT: (&str, u32) = ("sans-serif", 16);

fn svg(draw: impl FnOnce(&DrawingArea<SVGBackend, Shift>) -> Drawn) -> String {
    let mut text = String::new();
    let area = SVGBackend::with_string(&mut text, (520, 460)).into_drawing_area();
    area.fill(&WHITE).and_then(|()| draw(&area)).and_then(|()| area.present()).expect("drawing into a string");
    drop(area);
    text
}

fn chart<'a, 'b, 'c>(area: &'a DrawingArea<SVGBackend<'c>, Shift>) -> ChartBuilder<'a, 'b, SVGBackend<'c>> {
    let mut builder = ChartBuilder::on(area);
    builder.margin(16).x_label_area_size(44).y_label_area_size(52);
    builder
}

fn legend_mark(colour: RGBColor) -> impl Fn((i32, i32)) -> PathElement<(i32, i32)> {
    move |(x, y)| PathElement::new([(x, y), (x + 18, y)], colour.stroke_width(3))
}

fn legend<'a, C: CoordTranslate>(chart: &mut ChartContext<'a, SVGBackend<'a>, C>) -> Drawn {
    let mut labels = chart.configure_series_labels();
    labels.position(SeriesLabelPosition::UpperRight).background_style(WHITE.mix(0.9)).label_font(FONT).draw()
}

/// Misses against false accepts on normal-deviate axes, for as many systems as there are colours.
pub fn det_curves(results: &Results, systems: &[&SystemScores]) -> String {
    let normal = Normal::standard();
    let deviate = |rate: f64| normal.inverse_cdf(rate.clamp(1e-6, 1.0 - 1e-6));
    let (low, high) = (deviate(0.0008), deviate(0.5));
    // Axes in hundredths of a deviate, since plotters takes chosen ticks only on whole numbers.
    let place = |rate: f64| (100.0 * deviate(rate)).round() as i32;
    let ticks = DET_PERCENTS.map(|percent| place(percent / 100.0));
    let axis = || ((100.0 * low) as i32..(100.0 * high) as i32).with_key_points(ticks.to_vec());
    let label = |tick: &i32| {
        ticks.iter().position(|known| known == tick).map_or(String::new(), |n| DET_PERCENTS[n].to_string())
    };
    svg(|area| {
        let mut chart = chart(area).build_cartesian_2d(axis(), axis())?;
        (chart.configure_mesh().label_style(FONT).x_label_formatter(&label).y_label_formatter(&label))
            .x_desc("False accepts (%)")
            .y_desc("Misses (%)")
            .draw()?;
        for (system, colour) in systems.iter().zip(COLOURS) {
            let set = results.score_set(system.scores.iter().copied());
            let mut points: Vec<_> =
                set.operating_points().map(|point| (place(point.false_accept), place(point.miss))).collect();
            points.retain(|&(x, y)| [x, y].iter().all(|&value| (low..=high).contains(&(f64::from(value) / 100.0))));
            points.dedup();
            chart
                .draw_series(LineSeries::new(points, colour.stroke_width(2)))?
                .label(&system.name)
                .legend(legend_mark(colour));
        }
        legend(&mut chart)
    })
}

pub fn histograms(results: &Results, system: &SystemScores) -> String {
    let (low, high) = system.scores.iter().fold((-1.0f64, 1.0f64), |(low, high), &s| (low.min(s), high.max(s)));
    let width = (high - low) / BINS as f64;
    let classes = [("genuine", true), ("impostor", false)].map(|(name, is_genuine)| {
        let class = system.scores.iter().zip(&results.list.trials).filter(|(_, trial)| trial.is_genuine == is_genuine);
        let (mut percents, count) = ([0.0; BINS], class.clone().count() as f64);
        class.for_each(|(score, _)| percents[(((score - low) / width) as usize).min(BINS - 1)] += 100.0 / count);
        (name, percents)
    });
    let tallest = classes.iter().flat_map(|(_, percents)| percents).fold(0.0f64, |a, &b| a.max(b));
    svg(|area| {
        let mut chart = chart(area).build_cartesian_2d(low..high, 0.0..1.2 * tallest)?;
        (chart.configure_mesh().label_style(FONT).max_light_lines(0))
            .x_desc("Log-likelihood ratio")
            .y_desc("Trials of each kind (%)")
            .draw()?;
        for ((name, percents), colour) in classes.into_iter().zip(COLOURS) {
            let edge = |bin: usize| low + width * bin as f64;
            let bar = |bin: usize| {
                Rectangle::new([(edge(bin), 0.0), (edge(bin + 1), percents[bin])], colour.mix(0.55).filled())
            };
            chart.draw_series((0..BINS).map(bar))?.label(name).legend(legend_mark(colour));
        }
        legend(&mut chart)
    })
}
