//! What Plumb must not write, as the API server's audit log sees it.

use testkit::objects::{Vary, config_map, deployment, job, secret, service, workload};
use testkit::{Case, Plumb, Value, json, stays, wait_eq};

use crate::policies::{manual, self_healing, sync_options};

fn shop(value: &str) -> Value {
    json!({"shop.yaml": [config_map("a", value), secret("s", json!({"k": "v"})), service("api"), deployment("api", "api:1")]})
}

#[test]
fn only_the_object_that_changed_is_written() {
    for options in [&[][..], &["ApplyOutOfSyncOnly=true"], &["ServerSideApply=true"]] {
        let case = Case::shared();
        case.deploy(shop("1"), sync_options(options));
        case.settles();
        let mark = case.plumb.audit.mark();
        case.sync();
        case.repo.commit(shop("2"));
        case.sync();
        let written: Vec<_> = case.writes_since(mark).into_iter().map(|write| write.name).collect();
        assert_eq!(written, ["a"], "{options:?}");
    }
}

#[test]
fn a_dry_run_touches_nothing_in_the_destination_and_adds_no_history() {
    let case = Case::shared();
    case.deploy(json!({"a.yaml": config_map("a", "1"), "old.yaml": config_map("old", "1")}), manual());
    let history = case.app()["status"]["history"].take();
    let mark = case.plumb.audit.mark();
    let next = [config_map("a", "2"), config_map("new", "1"), job("migrate", "task:1").hook("PreSync")];
    case.repo.commit(json!({"a.yaml": next, "old.yaml": null}));
    case.sync_with(json!({"dryRun": true, "prune": true}), "Succeeded");
    assert_eq!(case.reaches("OutOfSync", "")["status"]["history"], history);
    stays(|| format!("{:?}", case.writes_since(mark)), "[]");
}

#[test]
fn a_restart_writes_nothing_to_the_destination_and_repeats_no_dry_run() {
    let case = Case::on(&Plumb::start(json!({})));
    // The API server respells the quantity, so only it can tell that nothing differs.
    let respelt = workload("Deployment", "web", json!({"image": "web:1", "resources": {"requests": {"cpu": "0.5"}}}));
    case.create(shop("1").with(json!({"web.yaml": respelt})), self_healing());
    let before = case.settles()["status"]["operationState"].take();
    let mark = case.plumb.audit.mark();
    let dry_runs = || case.plumb.audit.requests_since(mark).iter().filter(|sent| sent.uri.contains("dryRun")).count();
    case.plumb.launch();
    case.remains("Synced");
    assert_eq!(dry_runs(), 0);
    assert_eq!(case.hard_refresh()["status"]["sync"]["status"], "Synced");
    wait_eq(dry_runs, 1);
    assert!(case.writes_since(mark).is_empty(), "{:?}", case.writes_since(mark));
    assert_eq!(case.app()["status"]["operationState"], before);
}

#[test]
fn under_a_backlog_each_sync_is_recorded_though_its_health_never_comes() {
    let plumb = Plumb::prepare();
    let cases: Vec<Case> = (0..14).map(|_| Case::on(&plumb)).collect();
    for case in &cases {
        case.create(json!({"web.yaml": deployment("web", "held:1")}), self_healing());
    }
    plumb.launch();
    for case in &cases {
        case.ends("Succeeded");
        assert_eq!(case.reaches("Synced", "Progressing")["status"]["history"].as_array().map(Vec::len), Some(1));
    }
    let completed = |event: &Value| event["reason"] == "OperationCompleted";
    wait_eq(|| plumb.objects("Event").list().into_iter().filter(completed).count(), cases.len());
}
