//! `calibrate`'s own table: a row for each run, measured or to be predicted.

use std::collections::HashMap;
use std::path::Path;

use toolfare_fixtures::{Row, Table, read_text};
use toolfare_results::benchmark::{Figures, Lengths, Load, Run};

use super::check;
use crate::failure::Failure;

const MOST_ROWS: usize = 10_000;
const LENGTHS: [&str; 2] = ["input_tokens", "output_tokens"];
const WORDS: [&str; 2] = ["loop", "lengths"];
const LOAD: [&str; 8] = [
    "concurrency",
    "rate",
    "requests",
    "duration_s",
    "spread",
    "shared_prefix_tokens",
    "replicas",
    "max_running",
];
const MEASURED: [&str; 10] = [
    "ttft_mean_ms",
    "tpot_mean_ms",
    "e2e_mean_ms",
    "ttft_p50_ms",
    "tpot_p50_ms",
    "e2e_p50_ms",
    "ttft_p95_ms",
    "tpot_p95_ms",
    "e2e_p95_ms",
    "throughput_rps",
];

/// The loads to predict.
pub(crate) fn loads(path: &Path) -> Result<Vec<Load>, Failure> {
    let remedy = "give a CSV file with the columns input_tokens, output_tokens, and concurrency or rate";
    let refuse = |problem: &str| Failure::Input(format!("{}: {problem}", path.display()));
    let runs = read(&read_text(path)?, path)?.filter(|runs| !runs.is_empty());
    let checked = |Run { source, load, .. }| {
        check(&load).map(|()| load).map_err(|it| refuse(&format!("{source}: {it}")))
    };
    runs.ok_or_else(|| refuse(&format!("there is no row to predict; {remedy}")))?
        .into_iter()
        .map(checked)
        .collect()
}

/// Of runs with fixed lengths, as `--url` makes them.
pub(crate) fn write(runs: &[Run]) -> String {
    let sent = ["concurrency", "rate", "requests", "shared_prefix_tokens", "replicas"];
    let row = |Run { load, measured, .. }: &Run| {
        let sent = [
            Some(load.input_tokens),
            Some(load.output_tokens),
            load.concurrency.map(f64::from),
            load.rate,
            load.requests.map(|it| it as f64),
            Some(load.shared_prefix_tokens),
            Some(load.replicas().into()),
        ];
        let all =
            [&sent[..], &measured.mean, &measured.median, &measured.p95, &[measured.throughput_rps]].concat();
        let cells = Vec::from_iter(all.iter().map(|it| it.map(|it| it.to_string()).unwrap_or_default()));
        format!("{},{}\n", if load.is_even { "constant" } else { "" }, cells.join(","))
    };
    [&["loop"][..], &LENGTHS, &sent, &MEASURED].concat().join(",")
        + "\n"
        + &String::from_iter(runs.iter().map(row))
}

/// `None` for any other file.
pub(super) fn read(text: &str, path: &Path) -> Result<Option<Vec<Run>>, Failure> {
    let Some(table) = Table::find(text, &[&LENGTHS[..], &WORDS, &LOAD, &MEASURED].concat()) else {
        return Ok(None);
    };
    let (sheet, mut lists) = (Sheet::of(&table, path)?, HashMap::new());
    if sheet.rows.len() > MOST_ROWS {
        return Err(Failure::Input(format!("{}: over 10,000 rows; split it", path.display())));
    }
    sheet.rows.iter().map(|row| sheet.run(row, &mut lists)).collect::<Result<_, _>>().map(Some)
}

struct Sheet<'a> {
    path: &'a Path,
    rows: Vec<Row<'a>>,
    has_decimal_comma: bool,
}

impl<'a> Sheet<'a> {
    fn of(table: &'a Table<'a>, path: &'a Path) -> Result<Self, Failure> {
        let refuse = |problem: String| Failure::Input(format!("{}: {problem}", path.display()));
        if let Some(missing) = LENGTHS.iter().find(|column| !table.has(column)) {
            return Err(refuse(format!("line {}: there is no column `{missing}`; add it", table.line)));
        }
        let rows = table
            .rows()
            .collect::<Result<Vec<_>, _>>()
            .map_err(|it| refuse(format!("{it}; save it again as CSV")))?;
        let columns = [&LENGTHS[..], &LOAD, &MEASURED].concat();
        // Only before exactly three digits can a mark part thousands.
        let shows_decimal = |mark: char| {
            let parts = rows
                .iter()
                .flat_map(|row| columns.iter().filter_map(move |it| row.cell(it).rsplit_once(mark)));
            { parts }.any(|(whole, rest)| {
                rest.bytes().all(|it| it.is_ascii_digit())
                    && (rest.len() != 3 || whole == "0" || whole.len() > 3 && !whole.contains(mark))
            })
        };
        let has_decimal_comma = !shows_decimal('.') && (shows_decimal(',') || table.delimiter == b';');
        Ok(Self { path, rows, has_decimal_comma })
    }

    fn refuse(&self, row: &Row, column: &str, what: &str) -> Failure {
        let (file, line, cell) = (self.path.display(), row.line(), row.cell(column));
        Failure::Input(format!("{file}: line {line}: `{cell:.60}` under {column} is not {what}; correct it"))
    }

    fn number(&self, row: &Row, column: &str) -> Result<Option<f64>, Failure> {
        let (cell, [thousands, decimal]) =
            (row.cell(column), if self.has_decimal_comma { ['.', ','] } else { [',', '.'] });
        let (whole, fraction) = cell.split_once(decimal).unwrap_or((cell, "0"));
        let groups = Vec::from_iter(whole.split([thousands, '\'', '’', ' ', '\u{a0}', '\u{202f}']));
        let plain =
            if cell.contains(decimal) { format!("{}.{fraction}", groups.concat()) } else { groups.concat() };
        let value = plain
            .parse()
            .ok()
            .filter(|it: &f64| it.is_finite() && groups[1..].iter().all(|it| it.len() == 3));
        if cell.is_empty() {
            Ok(None)
        } else {
            value.map(Some).ok_or_else(|| self.refuse(row, column, "a number"))
        }
    }

    fn count(&self, row: &Row, column: &str) -> Result<Option<u32>, Failure> {
        let whole = |value: f64| Some(value as u32).filter(|it| f64::from(*it) == value);
        self.number(row, column)?
            .map(|it| whole(it).ok_or_else(|| self.refuse(row, column, "a count")))
            .transpose()
    }

    /// `lists` are the files of lengths that have been read.
    fn run(&self, row: &Row, lists: &mut HashMap<String, Lengths>) -> Result<Run, Failure> {
        let (number, count) = (|column| self.number(row, column), |column| self.count(row, column));
        let (rate, is_even) = match (row.cell("loop").to_lowercase().as_str(), number("rate")?) {
            ("closed", _) => (None, false),
            ("", rate) | ("poisson", rate @ Some(_)) => (rate, false),
            ("constant", rate @ Some(_)) => (rate, true),
            ("poisson" | "constant", None) => return Err(self.refuse(row, "rate", "a number")),
            _ => return Err(self.refuse(row, "loop", "closed, poisson or constant")),
        };
        let lengths = match (row.cell("lengths").to_lowercase().as_str(), number("spread")?) {
            ("fixed", _) | ("", None) => Lengths::Fixed,
            ("uniform" | "", Some(spread @ 0.0..=1.0)) => Lengths::Uniform([spread; 2]),
            ("uniform" | "", _) => return Err(self.refuse(row, "spread", "a share from 0 to 1")),
            _ => match lists.get(row.cell("lengths")) {
                Some(known) => known.clone(),
                None => lists.entry(row.cell("lengths").into()).or_insert(self.listed(row)?).clone(),
            },
        };
        let load = Load {
            rate,
            is_even,
            lengths,
            concurrency: count("concurrency")?,
            requests: count("requests")?.map(u64::from),
            duration_s: number("duration_s")?,
            input_tokens: number(LENGTHS[0])?.unwrap_or_default(),
            output_tokens: number(LENGTHS[1])?.unwrap_or_default(),
            shared_prefix_tokens: number("shared_prefix_tokens")?.unwrap_or_default(),
            replicas: count("replicas")?,
            max_running: count("max_running")?,
        };
        let all = MEASURED.into_iter().map(number).collect::<Result<Vec<_>, _>>()?;
        let [mean, median, p95] = [0, 3, 6].map(|at| [all[at], all[at + 1], all[at + 2]]);
        let measured = Figures { mean, median, p95, throughput_rps: all[9] };
        Ok(Run { source: format!("line {}", row.line()), load, measured })
    }

    /// The pairs in the file that a row names.
    fn listed(&self, row: &Row) -> Result<Lengths, Failure> {
        let path = self.path.parent().unwrap_or(self.path).join(row.cell("lengths"));
        let unknown = || self.refuse(row, "lengths", "fixed, uniform, or a table of lengths beside this one");
        let text = if path.is_file() { read_text(&path)? } else { return Err(unknown()) };
        let table = Table::find(&text, &LENGTHS).ok_or_else(unknown)?;
        let sheet = Sheet::of(&table, &path)?;
        let pair = |row| {
            let [input, output] =
                LENGTHS.map(|it| sheet.count(row, it)?.ok_or_else(|| sheet.refuse(row, it, "a count")));
            Ok([input?, output?].map(|tokens| f64::from(tokens.max(1))))
        };
        let pairs = sheet.rows.iter().map(pair).collect::<Result<Vec<_>, Failure>>()?;
        if pairs.is_empty() { Err(unknown()) } else { Ok(Lengths::Listed(pairs.into())) }
    }
}
