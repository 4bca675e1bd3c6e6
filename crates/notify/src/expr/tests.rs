use serde_json::json;

use super::*;

fn holds(source: &str) -> Fallible<bool> {
    let app = json!({
        "metadata": { "name": "web", "labels": { "a.io/tier": "front" } },
        "spec": {},
    "operation": { "info": [{ "name": "owner", "value": "ada" }] },
        "status": {
            "reconciledAt": "2026-01-01T10:00:00Z",
            "conditions": [{ "type": "SyncError", "message": "no" }, { "type": "OrphanedResourceWarning", "message": "" }],
        },
    });
    Expression::parse(source)?.holds(&crate::scope::of(&serde_json::from_value(app).unwrap(), None))
}

const TRUTHS: &[&str] = &[
    "app.metadata.name in ['db', \"web\",] and app.metadata.name not in []",
    "app.status.operationState == nil || app.status.operationState.phase == 'Failed'",
    "app.status.operationState?.syncResult.revision == nil",
    "(app.status.operationState?.phase ?? 'None') == 'None'",
    "app.metadata.labels['a.io/tier'] startsWith 'fr' && 'a.io/tier' in app.metadata.labels",
    "app.metadata.name matches `^w\\w+$` and app.metadata.name not contains 'x'",
    "!(1 > 2) and not false and (true or false and false)",
    "1 + 2 * 3 == 7 and 7 - 2 - 1 == 4 and 7 % 4 == 3 and 1 / 2 == 0.5 and -1 < 0 and 2 == 2.0",
    "false ? false : true ? true : false",
    "any(app.status.conditions, {.type endsWith 'Error'}) and !all(app.status.conditions, #.message != '')",
    "one(app.status.conditions, .message == 'no') and none([], true) and count([1, 2, 3], # > 1) == 2",
    "join(map(filter([1, 2, 3], # != 2), string(#)), '-') == '1-3' and app.status.conditions[-1].message == ''",
    "len('é') == 1 and upper(trim(' a ')) + lower('B') == 'Ab' and int('12') == 12 and split('a/b', '/')[1] == 'b'",
    "time.Parse(app.status.reconciledAt).Add(1 * time.Minute).After(time.Parse('2026-01-01T10:00:59Z'))",
    "time.Now().Sub(time.Parse('2020-01-01T00:00:00Z')).Minutes() >= 5",
    "date(app.status.reconciledAt) - duration('1h') == date('2026-01-01T09:00:00Z')",
    "now() - date('2020-01-01T00:00:00Z') > duration('1h')",
    "sync.GetInfoItem(app, 'owner') == 'ada' and strings.ToUpper('a') == 'A'",
];

#[test]
fn conditions_mean_what_they_do_in_expr() {
    for source in TRUTHS {
        assert_eq!(holds(source), Ok(true), "{source}");
        assert_eq!(holds(&format!("not ({source})")), Ok(false), "not {source}");
    }
}

#[test]
fn a_fault_is_an_error_that_says_what_is_wrong() {
    for (source, problem) in [
        ("app.status.operationState.phase != 'Running'", "<nil> has no phase"),
        ("app.metadata.name", "string is not true or false"),
        ("app.metadata.name > 1", "cannot work out string > int"),
        ("1 % 0 == 0", "cannot work out"),
        ("[1][1] == 1", "has no 1"),
        ("app.metadata.name = 'web'", "unexpected '='"),
        ("true true", "unexpected \"true\""),
        ("(true", "expected \")\""),
        ("'open", "closing quote"),
        ("sum([1]) == 1", "no function sum"),
        ("", "ends too soon"),
        (&"(".repeat(900), "nested deeper"),
        (&"!".repeat(900), "nested deeper"),
        (&"true ? true : ".repeat(200), "nested deeper"),
        (&"1 + ".repeat(900), "longer than"),
    ] {
        let error = holds(source).unwrap_err();
        assert!(error.contains(problem), "{source}: {error}");
    }
    assert_eq!(holds(&format!("{}true", "true and ".repeat(499))), Ok(true));
}

#[test]
fn a_fuzzed_condition_is_an_error_or_the_opposite_of_its_negation() {
    fuzz::Fuzzer::new("expr", 500, TRUTHS).words("# ?. ?? nil [] {} .Round .Truncate .Format .Unix").run_text(
        |source| {
            let truth = holds(source).ok()?;
            // The clock moves between the two, and the parentheses may pass a limit.
            assert!(source.to_lowercase().contains("now") || holds(&format!("not ({source})")) != Ok(truth));
            Some(())
        },
    );
}
