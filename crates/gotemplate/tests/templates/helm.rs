//! Helm embeds the Go original, so it is the reference: each line of `expressions.txt` must print the same in both.

use std::collections::BTreeMap;
use std::process::{Command, Output};

use gotemplate::MissingKey;
use serde_json::{Value, json};

use crate::render;

pub fn data() -> Value {
    json!({
        "name": "Web_UI", "empty": "", "null": null, "yes": true, "no": false,
        "three": 3, "half": 0.5, "million": 1_000_000, "zero": 0,
        "letters": ["b", "a", "c"], "none": [], "mixed": [1, "two", null, true, { "k": "v" }],
        "labels": { "env": "prod", "app.kubernetes.io/name": "web" },
        "deep": { "a": { "b": { "c": "found" } } },
        "rows": [{ "n": "x", "on": true }, { "n": "y", "on": false }],
    })
}

fn helm(expressions: &[String]) -> Output {
    let chart = testkit::scratch();
    let template = r#"kind: Results
results:
{{- range $at, $source := .Values.expressions }}
  "{{ $at }}": {{ tpl (print "[" $source "]") (deepCopy $.Values.data) | toJson }}
{{- end }}"#;
    let values = json!({ "expressions": expressions, "data": data() }).to_string();
    std::fs::create_dir(chart.path().join("templates")).unwrap();
    let files = [("Chart.yaml", "{apiVersion: v2, name: t, version: 1.0.0}"), ("values.yaml", &values)];
    for (name, text) in files.into_iter().chain([("templates/t.yaml", template)]) {
        std::fs::write(chart.path().join(name), text).unwrap();
    }
    Command::new(testkit::tools::path("helm")).env("TZ", "UTC").arg("template").arg(chart.path()).output().unwrap()
}

#[test]
fn every_expression_prints_what_helm_prints() {
    let lines = include_str!("expressions.txt").lines().filter(|line| !line.is_empty() && !line.starts_with("# "));
    let expressions: Vec<_> = lines.map(|line| line.replace('⏎', "\n")).collect();
    let output = helm(&expressions);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let printed = String::from_utf8(output.stdout).unwrap();
    let results: BTreeMap<usize, String> = (printed.lines())
        .filter_map(|line| line.strip_prefix("  \"")?.split_once("\": "))
        .map(|(at, result)| (at.parse().unwrap(), serde_json::from_str(result).unwrap()))
        .collect();
    assert_eq!(results.len(), expressions.len());

    let mut differences = Vec::new();
    for (source, expected) in expressions.iter().zip(results.into_values()) {
        // Helm runs with missingkey=zero, and then erases what that prints.
        let ours = render(&format!("[{source}]"), &data(), MissingKey::Zero).map(|text| text.replace("<no value>", ""));
        if ours.as_ref() != Ok(&expected) {
            differences.push(format!("{source}\n  helm: {expected:?}\n  ours: {ours:?}"));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn what_helm_rejects_is_an_error_with_a_position() {
    for (source, expected) in [
        ("{{ eq .three 3 }}", "line 1, column 4: error calling eq: cannot compare float64 with int"),
        ("a\n  {{ .absent.b }}", "line 2, column 6: nil has no entry for key \"b\""),
        ("{{ upper .three }}", "line 1, column 4: error calling upper: expected a string, got float64"),
        ("{{ .name.first }}", "line 1, column 4: cannot evaluate field first in type string"),
        ("{{ trunc 1 }}", "line 1, column 4: error calling trunc: too few arguments"),
        ("{{ div 1 0 }}", "line 1, column 4: error calling div: division by zero"),
        ("{{ index .letters 3 }}", "line 1, column 4: error calling index: index out of range: 3"),
        ("é{{ fail \"no\" }}", "line 1, column 5: error calling fail: no"),
        ("{{ env \"HOME\" }}", "line 1, column 4: function \"env\" not defined"),
        ("{{ if 1 }}{{ $x := 1 }}{{ end }}{{ $x }}", "line 1, column 36: undefined variable $x"),
        ("{{ if 1 }}", "line 1, column 11: expected {{end}}, found the end"),
        ("{{ end }}", "line 1, column 4: expected the end of the template, found end"),
        ("{{ break }}", "line 1, column 1: break outside a range"),
        ("{{ .name", "line 1, column 1: unclosed action"),
        ("{{ .labels.my-key }}", "line 1, column 11: a name cannot contain '-': write index . \"the-key\""),
    ] {
        assert_eq!(render(source, &data(), MissingKey::Zero).unwrap_err().to_string(), expected);
        assert!(!helm(&[source.into()]).status.success(), "Helm accepts {source}");
    }
}
