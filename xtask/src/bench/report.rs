//! Figures as a Markdown table.

use std::fmt;

#[derive(Default)]
pub struct Figures(Vec<(String, f64)>);

impl Figures {
    pub fn add(&mut self, label: impl Into<String>, value: f64) {
        self.0.push((label.into(), value));
    }

    fn get(&self, label: &str) -> Option<f64> {
        self.0.iter().find(|(known, _)| known == label).map(|(_, value)| *value)
    }
}

/// The first column decides the rows, and each later one is followed by its ratio to the first.
pub struct Table {
    title: String,
    columns: Vec<(&'static str, Figures)>,
}

impl Table {
    pub fn new(title: String) -> Self {
        Self { title, columns: Vec::new() }
    }

    pub fn add(&mut self, heading: &'static str, figures: Figures) -> &Self {
        self.columns.push((heading, figures));
        self
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(((first, rows), others)) = self.columns.split_first() else { return Ok(()) };
        let headings: String = others.iter().map(|(other, _)| format!(" {other} | {other} ÷ {first} |")).collect();
        writeln!(f, "| {} | {first} |{headings}", self.title)?;
        writeln!(f, "|---|{}", "--:|".repeat(1 + 2 * others.len()))?;
        for (label, base) in &rows.0 {
            write!(f, "| {label} | {} |", number(*base))?;
            for value in others.iter().map(|(_, figures)| figures.get(label)) {
                let ratio = value.map(|value| value / base).filter(|ratio| ratio.is_finite());
                write!(f, " {} | {} |", value.map(number).unwrap_or_default(), ratio.map(number).unwrap_or_default())?;
            }
            writeln!(f)?;
        }
        writeln!(f)
    }
}

/// A count as it is, and a measure to about three digits.
fn number(value: f64) -> String {
    let decimals = if value.fract() == 0.0 { 0.0 } else { (2.0 - value.abs().log10().floor()).clamp(0.0, 3.0) };
    format!("{value:.*}", decimals as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ratio_stands_only_where_both_columns_give_one() {
        let mut table = Table::new("Title".into());
        table.add("A", Figures(vec![("time".into(), 0.0354), ("requests".into(), 0.0), ("size".into(), 123.4)]));
        table.add("B", Figures(vec![("time".into(), 1.5), ("requests".into(), 21_400.0)]));
        let expected = "| Title | A | B | B ÷ A |\n|---|--:|--:|--:|\n| time | 0.035 | 1.50 | 42.4 |\n\
            | requests | 0 | 21400 |  |\n| size | 123 |  |  |\n\n";
        assert_eq!(table.to_string(), expected);
    }
}
