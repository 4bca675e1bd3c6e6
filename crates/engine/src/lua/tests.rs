use serde_json::json;

use super::*;

fn run(source: &str) -> Result<Value, ScriptError> {
    // Generous, so that a loaded machine cannot fail a sound script.
    Script::new(source).execute(&[], &Value::Null, Duration::from_secs(60)).map_err(explain)
}

#[test]
fn no_trick_outlasts_the_time_limit() {
    let limit = Duration::from_millis(5);
    for source in [
        "while true do end",
        "while true do pcall(function() while true do end end) end",
        "local function spin() while true do end end; while true do xpcall(spin, spin) end",
        "while true do load(function() while true do end end) end",
        "return ('a'):rep(5000):find('.-.-.-.-.-b')",
        "return ('a'):rep(5000):gsub('a*a*a*a*a*b', '')",
        "return ('a'):rep(4e6):find(('a'):rep(2e6) .. 'b', 1, true)",
        "while true do string.rep('', 2^31 - 1) end",
        "table.insert(setmetatable({}, { __len = function() return 2^31 - 2 end }), 1, 0)",
        "table.remove(setmetatable({}, { __len = function() return 2^31 - 2 end }), 1)",
        "while true do pcall(table.sort, setmetatable({}, { __len = function() return 2^31 - 2 end }), rawequal) end",
    ] {
        let result = Script::new(source).execute(&[], &Value::Null, limit).map_err(explain);
        assert_eq!(result, Err(ScriptError::Time(limit)), "{source}");
    }
}

#[test]
fn running_out_of_memory_cannot_be_caught() {
    for source in ["local s = 'x' while true do s = s .. s end", "pcall(string.rep, 'x', 2^30) return 'caught'"] {
        assert_eq!(run(source), Err(ScriptError::Memory), "{source}");
    }
}

#[test]
fn a_script_that_ran_away_gets_little_time_but_still_runs() {
    let script = Script::new("while loop do end return 1");
    let run = |looping: bool| script.clone().run(&[("loop", &json!(looping))], &Value::Null);
    assert_eq!(run(true), Err(ScriptError::Time(TIME_LIMIT)));
    assert_eq!(run(true), Err(ScriptError::Time(SHORT_TIME_LIMIT)));
    assert_eq!(run(false), Ok(json!(1)));
}

#[test]
fn a_script_reaches_nothing_outside_itself() {
    let absent =
        "return { io, debug, package, coroutine, dofile, loadfile, os.getenv, os.execute, os.exit, string.dump }";
    assert_eq!(run(absent), Ok(json!([])));
    assert_eq!(run("return load('\\27Lua') == nil"), Ok(json!(true)));
    for source in ["require('io')", "setmetatable({}, { __gc = print })"] {
        assert!(matches!(run(source), Err(ScriptError::Failed(_))), "{source}");
    }
}

#[test]
fn a_result_that_is_endless_or_not_data_is_refused() {
    for (source, problem) in [
        ("local t = {} t.t = t return t", "holds itself"),
        ("local t = { ('x'):rep(1e5) } for i = 1, 40 do t = { t, t } end return t", "larger than"),
        ("return { print }", "holds a function"),
        ("return { 1, a = 2 }", "both a list and a map"),
    ] {
        assert!(run(source).unwrap_err().to_string().contains(problem), "{source}");
    }
}

#[test]
fn scripts_of_either_dialect_run() {
    let source = "local os = require('os')\r\nlocal t = { 3, 1 }\r\n\
        table.insert(t, 2) table.sort(t) table.insert(t, 1, 0) local last = table.remove(t) table.remove(t, 2)\r\n\
        for i = 1, 2 do goto continue; ::continue:: end\r\n\
        return { table.getn(t), unpack({ last }), t, 'n' .. 4 / 2, os.date('!%Y', 0), select(2, xpcall(error, string.upper, 'x')) }";
    assert_eq!(run(&format!("\u{feff}{source}")), Ok(json!([2, 3, [0, 2], "n2", "1970", "X"])));
}

#[test]
fn objects_come_back_as_they_went_in() {
    let object =
        json!({ "empty": {}, "none": [], "list": [{ "n": 1 }, 1.5, "é"], "flag": false, "labels": { "a": "b" } });
    let run = |source| Script::new(source).execute(&[("obj", &object)], &object, Duration::from_secs(60)).unwrap();
    assert_eq!(run("return obj"), object);
    assert_eq!(
        run("return { moved = obj.empty, labels = {}, new = {} }"),
        json!({ "moved": {}, "labels": {}, "new": [] })
    );
}

#[test]
fn patterns_agree_with_the_interpreters_own() {
    const PIECES: [&str; 22] = [
        "a", "b", ".", "%d", "%A", "[ab]", "[^a-c]", "[]%d]", "a*", ".-", "%w+", "b?", ".*", "(a)", "(.-)", "(%d*)",
        "()", "%b()", "%f[%w]", "%(", "(.)%1", "$",
    ];
    let mut random = fastrand::Rng::with_seed(7);
    let mut cases = Vec::new();
    for _ in 0..600 {
        let pattern: String = (0..random.usize(0..4)).map(|_| PIECES[random.usize(..PIECES.len())]).collect();
        let text: String =
            (0..random.usize(0..9)).filter_map(|_| random.choice("aab1() ]".chars().collect::<Vec<_>>())).collect();
        cases.push(format!("{{ {text:?}, {pattern:?}, {} }}", random.i8(-3..5)));
    }
    let source = format!(
        "local out, label = {{}}, nil
        local function note(ok, ...)
          local all = {{ ... }}
          out[#out + 1] = label .. (ok and table.concat(all, '|') or 'error')
        end
        for _, case in ipairs({{ {} }}) do
          local text, pattern, from = case[1], case[2], case[3]
          label = table.concat(case, ' ~ ') .. ' gives '
          note(pcall(string.find, text, pattern, from))
          note(pcall(string.find, text, pattern, 1, true))
          note(pcall(string.match, text, '^' .. pattern, from))
          note(pcall(string.gsub, text, pattern, '<%0%%%1>'))
          note(pcall(string.gsub, text, '^' .. pattern, {{ a = 'A' }}))
          note(pcall(string.gsub, text, pattern, function(first) return first .. '!' end, 2))
          note(pcall(function() for first, second in text:gmatch(pattern) do note(true, first, second) end end))
        end
        return table.concat(out, '\\n')",
        cases.join(", ")
    );
    let own: String = Lua::new().load(&source).eval().unwrap();
    let ours = run(&source).unwrap();
    assert_eq!(ours.as_str().unwrap().lines().zip(own.lines()).find(|(ours, own)| ours != own), None);
    assert_eq!(ours, own);
}

#[test]
fn a_fuzzed_pattern_finds_what_the_interpreters_own_does() {
    const FIND: &str = "local found = { pcall(string.find, 'ab (12) [a]-ab', pattern) }
        return found[1] and table.concat(found, '|', 2) or 'error'";
    let seeds = ["^(%a+)%s*%b()", "[^%d-]-()[]a-c]?", "%f[%w](ab).*%1$", "%((%d)%d?%)"];
    fuzz::Fuzzer::new("lua", 100, seeds).words("%z %0 %9 %b %f").run_text(|pattern| {
        let globals = [("pattern", &json!(pattern))];
        // The interpreter's matcher cannot be stopped, so it gets only what ours has finished.
        let ours = Script::new(FIND).execute(&globals, &Value::Null, Duration::from_secs(1)).ok()?;
        let own = Lua::new();
        own.globals().set("pattern", pattern).unwrap();
        let own: String = own.load(FIND).eval().unwrap();
        // The two notice a malformed pattern at different moments.
        (ours != "error" && own != "error").then(|| assert_eq!(ours, own))
    });
}
