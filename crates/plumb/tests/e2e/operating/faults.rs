//! One short round of the soak, and a coincidence of faults that it would seldom hit.

use soak::{Fault, Soak};
use testkit::objects::{Vary, config_map, job, text};
use testkit::{Case, ControlPlane, Plumb, json};

#[test]
fn everything_converges_after_faults_with_no_wrong_deletion_and_no_repeated_hook() {
    // The control plane at home serves other tests too, and the other two are long waits.
    let without = vec![Fault::RestartHome, Fault::Freeze, Fault::Conversion];
    Soak { seed: 1, applications: 10, rounds: 1, without, logs: None }.run(Plumb::binary(), ControlPlane::shared());
}

#[test]
fn a_hook_that_was_never_recorded_runs_once_though_git_is_away_when_its_sync_resumes() {
    let plumb = Plumb::start(json!({}));
    let case = Case::on(&plumb);
    let files = json!({"all.yaml": [job("migrate", "held:1").hook("PreSync"), config_map("a", "1")]});
    case.create(files, json!({"syncPolicy": {"automated": {}}}));
    let says = |word: &str| case.until(word, |app| text(&app["status"]["operationState"]["message"]).contains(word));
    says("completion of hook");
    case.pending_pod("migrate");
    let hook = case.uid("Job", "migrate");
    plumb.kill();
    case.edit_app(json!({"status": {"operationState": {"syncResult": {"resources": null}}}}));
    std::fs::rename(plumb.data_dir().join("sources"), plumb.home().join("lost")).unwrap();
    case.repo.server.switch_off();
    plumb.launch();
    assert!(says("503")["status"]["operationState"]["retryCount"].is_null());
    case.repo.server.switch_on();
    case.release("migrate");
    case.settles();
    assert_eq!(case.uid("Job", "migrate"), hook);
}
