//! A runaway template ends in an error, not in a crash or a hang.

use gotemplate::MissingKey;
use serde_json::json;

use crate::render;

#[test]
fn a_runaway_template_names_the_limit_that_it_met() {
    let parentheses = format!("{{{{ {}1{} }}}}", "(".repeat(5000), ")".repeat(5000));
    let blocks = "{{ if 1 }}".repeat(5000);
    let search = format!("{{{{ without (until 10000) {}}}}}", "-1 ".repeat(1000));
    for (source, limit) in [
        ("{{ range 9000000000 }}{{ end }}", "steps"),
        ("{{ until 9000000000 }}", "steps"),
        ("{{ $l := list }}{{ range 64 }}{{ $l = list $l $l }}{{ end }}", "steps"),
        ("{{ $l := list }}{{ range 9000 }}{{ $l = list $l }}{{ end }}", "levels"),
        (r#"{{ define "a" }}{{ template "a" }}{{ end }}{{ template "a" }}"#, "levels"),
        (&search, "steps"),
        (&parentheses, "levels"),
        (&blocks, "levels"),
        (r#"{{ repeat 9000000000 "ab" }}"#, "MiB"),
        (r#"{{ $s := "a" }}{{ range 64 }}{{ $s = print $s $s }}{{ end }}"#, "MiB"),
        (r#"{{ $s := repeat 100000 "a" }}{{ replace "a" $s $s }}"#, "MiB"),
        (r#"{{ $s := repeat 100000 "a" }}{{ regexReplaceAll "a" $s $s }}"#, "MiB"),
        (r#"{{ range 9000 }}{{ repeat 1000 "a" }}{{ end }}"#, "MiB"),
        (r#"{{ range 9000 }}{{ genCA "a" 1 }}{{ end }}"#, "steps"),
        (r#"{{ printf "%999999999d" 1 }}"#, "limit"),
        (r#"{{ $d := dict }}{{ set $d "me" (list $d) }}"#, "itself"),
        (r#"{{ $d := dict }}{{ merge $d (dict "me" $d) }}"#, "itself"),
    ] {
        let error = render(source, &json!({}), MissingKey::Error).unwrap_err();
        assert!(error.message.contains(limit), "{source:.80}: {error}");
    }
}

#[test]
fn a_long_chain_of_maps_is_freed_without_recursion() {
    let source = r#"{{ $end := . }}{{ range 30000 }}{{ $next := dict }}{{ $_ := set $end "k" $next }}
        {{- $end = $next }}{{ end }}{{ len . }}"#;
    assert_eq!(render(source, &json!({}), MissingKey::Error).unwrap(), "1");
}

#[test]
fn a_long_text_is_trimmed_of_a_long_set_of_characters() {
    let source = r#"{{ trimAll (print (repeat 1000000 "a") "b") (print (repeat 1000000 "b") "c") }}"#;
    assert_eq!(render(source, &json!({}), MissingKey::Error).unwrap(), "c");
}
