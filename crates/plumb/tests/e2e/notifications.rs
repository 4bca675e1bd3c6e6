//! From a commit to a message about its deployment.

use std::sync::mpsc;
use std::time::Duration;

use testkit::objects::{deployment, object};
use testkit::{Case, Plumb, WebServer, json};

#[test]
fn a_deployment_is_announced_with_its_commit_once_it_is_healthy_and_never_again() {
    let (tell, heard) = mpsc::channel();
    let server = WebServer::start(axum::Router::new().fallback(async move |body: String| tell.send(body).unwrap()));
    let next = || heard.recv_timeout(Duration::from_secs(120)).unwrap();
    let hears_of_a_deployment = || {
        let mut both = [next(), next()];
        both.sort();
        assert!(both[0] == "deployed Change the manifests" && both[1].starts_with("synced"), "{both:?}");
    };
    let plumb = Plumb::prepare();
    let secret = object("Secret", "argocd-notifications-secret", json!({ "stringData": { "url": server.url } }));
    plumb.objects("Secret").create(&secret);
    let commit = "(call .repo.GetCommitMetadata .app.status.operationState.syncResult.revision)";
    let settings = json!({
        "service.webhook.ci": "url: $url",
        "subscriptions": "- {recipients: [ci], triggers: [on-deployed, on-sync-succeeded]}",
        "template.app-sync-succeeded": "message: synced, {{ .app.status.health.status }}",
        "template.app-deployed": format!("message: deployed {{{{ {commit}.Message }}}}"),
    });
    plumb.configure("argocd-notifications-cm", settings);
    plumb.launch();
    assert_eq!(plumb.admin().get("/api/v1/notifications/services"), json!({ "items": [{ "name": "ci" }] }));

    let case = Case::on(&plumb);
    case.create(json!({ "web.yaml": deployment("web", "web:1") }), json!({}));
    case.sync();
    case.reaches("Synced", "Healthy");
    hears_of_a_deployment();

    // The old Pods are healthy and the new ones never are, so only stale health could announce this revision.
    case.push(json!({ "web.yaml": deployment("web", "web:held") }));
    case.sync();
    assert_eq!(next(), "synced, Progressing");

    assert!(plumb.terminate().success());
    plumb.launch();
    case.push(json!({ "web.yaml": deployment("web", "web:2") }));
    case.sync();
    hears_of_a_deployment();
    assert!(heard.try_recv().is_err());
    let page = || testkit::fetch("GET", &format!("http://{}/metrics", plumb.metrics_address), |r| r).unwrap().text;
    let sent = r#"argocd_notifications_deliveries_total{trigger="on-deployed",service="ci",succeeded="true"} 1"#;
    testkit::wait_until("the count of deliveries", page, |page| page.contains(sent));
}
