use serde_json::json;

use super::*;

fn values(text: &str) -> Vec<Value> {
    load(text.as_bytes()).unwrap_or_else(|error| panic!("{error} in {text:?}")).into_iter().map(|d| d.value).collect()
}

fn error(text: impl AsRef<[u8]>) -> Error {
    load(text.as_ref()).err().unwrap()
}

#[test]
fn scalars_follow_yaml_1_1() {
    let text = "[yes, Off, y, 'no', ~, 0644, 0o17, 0x1F, -0b11, 1_000, 08, 2.0, 1e3, .5, +1, 123e456, 22:30, 2024-01-02, \
                1.2.3, -inf, !!str 1, !!int '2', !x 3, !!binary aGk=]";
    let expected = json!([
        true,
        false,
        true,
        "no",
        null,
        420,
        15,
        31,
        -3,
        1000,
        8,
        2,
        1000,
        0.5,
        1,
        "123e456",
        "22:30",
        "2024-01-02",
        "1.2.3",
        "-inf",
        "1",
        2,
        "3",
        "hi"
    ]);
    assert_eq!(values(text), [expected]);
}

#[test]
fn keys_become_text_and_the_last_one_wins() {
    assert_eq!(values("{80: a, on: b, k: 1, k: 2, '<<': c}"), [json!({ "80": "a", "true": "b", "k": 2, "<<": "c" })]);
    let merged = &values("a: &a {p: 1, q: 1}\nb: &b {q: 2, r: 2}\nc: {p: 0, <<: [*a, *b], r: 3}")[0]["c"];
    assert_eq!(*merged, json!({ "p": 1, "q": 1, "r": 3 }));
}

#[test]
fn a_file_means_the_same_however_it_was_saved() {
    for text in [
        "a: |\n  Zoë\nb: 1",
        "\u{feff}a: |\r\n  Zoë\r\nb: 1\r\n",
        "---\n# nothing\n--- # one\nb: 1\na: |\n  Zoë",
        "{\n\t\"a\": \"Zo\\u00eb\\n\",\n\t\"b\": 1.0\n}",
        "{\"a\": \"Zoë\\n\", \"b\": 1}\n---\n",
    ] {
        assert_eq!(values(text), [json!({ "a": "Zoë\n", "b": 1 })], "{text:?}");
    }
}

#[test]
fn documents_and_errors_know_their_line() {
    for text in ["\na: 1\n---\n# b\nb: 1", "\n{\"a\":\n1}\n\n{\"b\": 1}"] {
        assert_eq!(load(text.as_bytes()).unwrap().iter().map(|d| d.line).collect::<Vec<_>>(), [2, 5]);
    }
    for text in [&b"a: 1\nb: hunter2: c"[..], b"a: 1\nb: !!int hunter2", b"a: 1\nb: *hunter2", b"a: 1\nb: hunter2\xe9"]
    {
        let error = error(text);
        assert!(error.line == 2 && !error.problem.contains("hunter2"), "{error}");
    }
}

#[test]
fn a_no_break_space_or_a_comment_in_json_is_named_as_the_cause() {
    for (text, line, cause) in [
        ("a: 1\nb:\u{a0}2\nc: 3", 2, "no-break space"),
        ("a:\u{a0}1\nb: 2", 1, "no-break space"),
        ("// exported\n{\n  \"a\": 1\n}", 1, "// comments"),
    ] {
        let error = error(text);
        assert!(error.line == line && error.problem.contains(cause), "{text:?}: {error}");
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    let laughs = (1..30).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1)).collect::<String>();
    assert!(error(format!("a0: &a0 x\n{laughs}")).problem.contains("aliases expand"));
    assert!(error(vec![b' '; MAX_BYTES + 1]).problem.contains("larger"));
    let chain = (1..200).map(|n| format!("a{n}: &a{n} [*a{}]\n", n - 1)).collect::<String>();
    for deep in ["[".repeat(100_000), "{\"a\":".repeat(110) + "1" + &"}".repeat(110), format!("a0: &a0 x\n{chain}")] {
        assert!(error(deep).problem.contains("deeper"));
    }
    assert!(error("a: &a [*a]").problem.contains("alias"));
}

fn random_text(random: &mut fastrand::Rng) -> String {
    let pieces: Vec<_> =
        "y|No|on|~|null|0|1|7|_|.|e|x|b|o|-|+|:|#| |  |\n|\n|\r|\t|'|\"|\\|<<|---|...|ë|\u{85}|\u{2028}|\
                          \u{feff}|\0|\u{7f}|*|&|!|%|@|{|[|,|?|>|inf|word|="
            .split('|')
            .collect();
    (0..random.usize(..5)).map(|_| pieces[random.usize(..pieces.len())]).collect()
}

fn random_value(random: &mut fastrand::Rng, depth: usize) -> Value {
    match random.usize(..if depth == 0 { 4 } else { 7 }) {
        0 => [json!(null), json!(true), json!(-3), json!(0.25), json!(1e300)][random.usize(..5)].clone(),
        1..4 => random_text(random).into(),
        4 => (0..random.usize(..3)).map(|_| random_value(random, depth - 1)).collect(),
        _ => Value::Object(
            (0..random.usize(..3)).map(|_| (random_text(random), random_value(random, depth - 1))).collect(),
        ),
    }
}

#[test]
fn what_is_written_reads_back_the_same() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..5000 {
        let value = json!({ "v": random_value(&mut random, 3) });
        let text = write(&value);
        assert_eq!(values(&text), [value], "{text}");
    }
    assert_eq!(
        write(&json!({ "a": [{ "b": "one\ntwo\n", "c": "yes" }] })),
        "a:\n- b: |\n    one\n    two\n  c: \"yes\"\n"
    );
}
