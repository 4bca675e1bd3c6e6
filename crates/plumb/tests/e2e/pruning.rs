//! What a sync deletes, and what holds it back.

use testkit::objects::{Vary, config_map, items};
use testkit::{Case, Value, json, stays, wait_eq};

use crate::policies::{manual, prune, self_healing, sync_options};

/// An application whose object `old` has left Git.
fn with_leftover(old: Value, spec: Value) -> Case {
    let case = Case::shared();
    case.deploy(json!({"a.yaml": config_map("a", "1"), "old.yaml": old}), spec);
    case.repo.commit(json!({"old.yaml": null}));
    case
}

fn status_of_old(app: &Value) -> &Value {
    items(&app["status"]["resources"]).iter().find(|resource| resource["name"] == "old").unwrap_or(&Value::Null)
}

#[track_caller]
fn prunes_once_confirmed(case: &Case) {
    case.begin(json!({"sync": prune()}));
    case.until("a request to confirm", |app| {
        status_of_old(app)["requiresDeletionConfirmation"] == true
            && app["status"]["operationState"]["phase"] == "Running"
    });
    stays(|| case.value("old"), "1");
    case.approve_deletion();
    case.ends("Succeeded");
    wait_eq(|| case.value("old"), "");
}

#[test]
fn a_leftover_is_reported_until_a_sync_asks_to_prune() {
    let case = with_leftover(config_map("old", "1"), manual());
    let annotations = case.live("ConfigMap", "old")["metadata"]["annotations"].take();
    case.objects("ConfigMap")
        .create(&config_map("backup", "1").with(json!({"metadata": {"annotations": annotations}})));
    case.sync();
    assert_eq!(status_of_old(&case.reaches("OutOfSync", ""))["requiresPruning"], true);
    case.sync_with(prune(), "Succeeded");
    case.settles();
    assert_eq!(case.deleted(), ["old"]);
}

#[test]
fn prune_false_protects_from_the_object_or_the_application() {
    let old = config_map("old", "1");
    for (old, spec) in [(old.clone().options("Prune=false"), manual()), (old, sync_options(&["Prune=false"]))] {
        let case = with_leftover(old, spec);
        let results = case.sync_with(prune(), "Succeeded")["syncResult"]["resources"].take();
        assert!(items(&results).iter().any(|result| result["status"] == "PruneSkipped"), "{results}");
        assert_eq!(case.value("old"), "1");
    }
}

#[test]
fn prune_confirm_waits_for_approval() {
    prunes_once_confirmed(&with_leftover(config_map("old", "1").options("Prune=confirm"), manual()));
    prunes_once_confirmed(&with_leftover(config_map("old", "1"), sync_options(&["Prune=confirm"])));
}

#[test]
fn a_leftover_that_gained_an_owner_waits_for_approval() {
    let case = with_leftover(config_map("old", "1"), manual());
    case.objects("ConfigMap").patch("old", case.owned_by("ConfigMap", "a"));
    case.remains("OutOfSync");
    prunes_once_confirmed(&case);
}

#[test]
fn self_heal_leaves_alone_what_is_being_deleted_already() {
    let finalizers = |names: Value| json!({"metadata": {"finalizers": names}});
    let case = with_leftover(config_map("old", "1").with(finalizers(json!(["test.plumb.cd/slow"]))), self_healing());
    case.refresh();
    case.reaches("OutOfSync", "Progressing");
    case.ends("Succeeded");
    case.refresh();
    let heals = || case.app()["status"]["operationState"]["operation"]["sync"]["autoHealAttemptsCount"].take();
    assert_eq!((heals(), case.conditions().len()), (Value::Null, 0));
    case.set_value("a", "edited");
    wait_eq(|| case.value("a"), "1");
    assert_eq!(heals(), 1);
    case.objects("ConfigMap").patch("old", finalizers(Value::Null));
    case.settles();
}

#[test]
fn the_propagation_policy_decides_about_dependents() {
    for (policy, child) in [("orphan", "1"), ("background", ""), ("foreground", "")] {
        let case = with_leftover(config_map("old", "1"), sync_options(&[&format!("PrunePropagationPolicy={policy}")]));
        case.objects("ConfigMap").create(&config_map("child", "1").with(case.owned_by("ConfigMap", "old")));
        case.refresh();
        case.sync_with(prune(), "Succeeded");
        wait_eq(|| [case.value("old"), case.value("child")], ["", child]);
    }
}

#[test]
fn an_object_that_moves_to_another_application_is_handed_over() {
    let giver = Case::shared();
    let files = json!({"one/a.yaml": config_map("a", "1"), "one/db.yaml": config_map("db", "1"), "two/b.yaml": config_map("b", "1")});
    giver.create(files, self_healing().with(json!({"source": {"path": "one"}})));
    giver.settles();
    let taker = giver.sibling();
    taker.deploy(json!({}), json!({"source": {"path": "two"}}));
    let uid = giver.uid("ConfigMap", "db");

    giver.push(json!({"one/db.yaml": null, "two/db.yaml": config_map("db", "1")}));
    assert!(giver.condition("PlumbPruneHeldWarning").contains(&taker.name));
    taker.sync();
    taker.settles();
    giver.settles();
    assert_eq!(giver.uid("ConfigMap", "db"), uid);
    assert!(giver.conditions().is_empty());
}
