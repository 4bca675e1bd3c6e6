//! What the outside world may do without a token: announce a push, and fetch a badge.

use testkit::objects::{config_map, secret};
use testkit::{Case, Plumb, Value, json, wait_eq};

use super::assert_has;

#[test]
fn a_webhook_with_the_right_secret_brings_a_commit_in_before_any_poll() {
    let plumb = Plumb::prepare();
    plumb.configure("argocd-cm", json!({"timeout.reconciliation": "0"}));
    let secrets = json!({"webhook.gitlab.secret": "shared", "webhook.github.secret": "$missing:key"});
    plumb.objects("Secret").create(&secret("argocd-secret", secrets));
    plumb.launch();
    let case = Case::on(&plumb);
    case.deploy(json!({"a.yaml": config_map("a", "1")}), json!({}));
    case.settles();
    let commit = case.repo.commit(json!({"a.yaml": config_map("a", "2")}));
    let push = json!({"ref": "refs/heads/main", "after": commit, "project": {"git_http_url": case.repo.url, "default_branch": "main"}});
    let send = |event: (&str, &str), token: &str| {
        let complete = plumb.client("").request_with("POST", "/api/webhook", |request| {
            request.header(event.0, event.1).header("x-gitlab-token", token).json(&push)
        });
        complete.status
    };
    let gitlab = ("x-gitlab-event", "Push Hook");
    assert_eq!(
        [send(gitlab, "wrong"), send(("x-github-event", "push"), ""), send(("x-other", "push"), "")],
        [401, 401, 400]
    );
    assert_eq!(send(gitlab, "shared"), 200);
    wait_eq(|| case.app()["status"]["sync"]["revision"].take(), commit);
    plumb.configure("argocd-cm", json!({"webhook.maxPayloadSizeMB": "0"}));
    wait_eq(|| send(gitlab, "shared"), 413);
}

#[test]
fn a_badge_tells_the_status_only_once_badges_are_enabled() {
    let plumb = Plumb::start(json!({}));
    let case = Case::on(&plumb);
    let commit = case.deploy(json!({"a.yaml": config_map("a", "1")}), json!({}));
    case.settles();
    let badge = |query: &str| plumb.client("").request("GET", &format!("/api/badge?{query}"), Value::Null).text;
    let named = format!("name={}&revision=true&showAppName=true", case.name);
    assert_eq!(badge(&named), badge("name=none"));
    plumb.configure("argocd-cm", json!({"statusbadge.enabled": "true"}));
    let shown = testkit::wait_until("the status", || badge(&named), |badge| badge.contains("Healthy"));
    assert_has(&shown, &["Synced", &case.name, &format!(">{}<", &commit[..7])]);
    assert_has(&badge("project=default"), &["Healthy", "Synced"]);
    assert_has(&badge("name=none"), &["Unknown"]);
}
