use proptest::collection::vec;
use proptest::prelude::*;
use toolfare_reports::document::plot::*;

fn svg(chart: Chart) -> String {
    toolfare_reports::render::svg(&Plot::new("title", "", chart), 600)
}

fn texts(svg: &str) -> Vec<&str> {
    svg.lines().filter(|line| !line.starts_with('<')).collect()
}

/// The width of the first rectangle of a colour.
fn width(svg: &str, fill: &str) -> f64 {
    let rect = svg.lines().find(|line| line.starts_with("<rect") && line.contains(fill)).unwrap();
    rect.split_once("width=\"").unwrap().1.split('"').next().unwrap().parse().unwrap()
}

fn bars(axis: Axis, parts: &[f64]) -> Chart {
    let series = [("first", Colour::BLUE), ("second", Colour::ORANGE), ("unused", Colour::GREEN)];
    let rows = vec![Bar::stacked("row", parts.iter().copied().enumerate(), "total")];
    Chart::bars(axis, &series, rows)
}

#[test]
fn stacked_bars_are_to_scale_with_a_unit_and_a_legend() {
    let svg = svg(bars(Axis::new("tokens", Quantity::Count), &[10_000.0, 30_000.0]));
    assert!((width(&svg, "#E69F00") / width(&svg, "#0072B2") - 3.0).abs() < 0.05);
    let texts = texts(&svg);
    assert!(
        ["0", "20k", "40k", "tokens", "first", "second"].iter().all(|text| texts.contains(text)),
        "{texts:?}"
    );
    assert!(!texts.contains(&"unused"));
}

#[test]
fn ticks_suit_their_quantity() {
    for (quantity, top, tick) in [(Quantity::Dollars, 0.004, "$0.0020"), (Quantity::Share, 1.0, "40%")] {
        let svg = svg(bars(Axis::new("unit", quantity), &[top]));
        assert!(texts(&svg).contains(&tick), "{:?}", texts(&svg));
    }
    assert!(!texts(&svg(bars(Axis::new("trips", Quantity::Count), &[2.0]))).concat().contains('.'));
}

#[test]
fn a_missing_point_breaks_a_line_and_marks_are_explained() {
    let points = [(1.0, Some(1.0)), (2.0, Some(2.0)), (3.0, None), (4.0, Some(4.0)), (5.0, Some(5.0))];
    let axis = || Axis::new("items", Quantity::Count);
    let marks = vec![Mark { x: 2.0, y: Some(2.0), label: "break-even".into() }];
    let svg = svg(Chart::Lines(Lines {
        marks,
        ..Lines::new(axis(), axis(), vec![Line::new("", Colour::BLUE, points)])
    }));
    assert_eq!(
        svg.lines().filter(|line| line.starts_with("<polyline") && line.contains("#0072B2")).count(),
        2
    );
    assert!(texts(&svg).contains(&"break-even"));
}

fn any_value() -> impl Strategy<Value = f64> {
    prop_oneof![
        Just(0.0),
        Just(f64::NAN),
        Just(f64::INFINITY),
        Just(1e-12),
        -1e-3..1e-3,
        -1e15..1e15,
        0.0..50.0
    ]
}

proptest! {
    #![proptest_config(crate::seeded(128))]

    #[test]
    fn any_values_give_a_picture(values in vec(any_value(), 0..4), logarithmic: bool) {
        let axis = || Axis { logarithmic, ..Axis::new("unit", Quantity::Number) };
        let line = Line {
            band: values.iter().map(|&value| (value, -value, value)).collect(),
            ..Line::new("line", Colour::BLUE, values.iter().map(|&value| (value, Some(value))))
        };
        let map = HeatMap {
            x: Axis::new("across", Quantity::Categories(vec!["column".into(); values.len()])),
            y: Axis::new("down", Quantity::Categories(vec!["row".into()])),
            value: axis(),
            cells: vec![values.iter().copied().map(Some).collect()],
        };
        for chart in [bars(axis(), &values), Chart::Lines(Lines::new(axis(), axis(), vec![line])), Chart::HeatMap(map)] {
            let svg = svg(chart);
            prop_assert!(!svg.contains("NaN") && !svg.contains("=\"-"), "{svg}");
        }
    }
}
