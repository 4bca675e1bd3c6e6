//! A Git host's webhook, from the listener to a set.

use testkit::objects::config_map;
use testkit::{Case, Value, json};

use super::{Fleet, member, set};

#[test]
fn a_push_webhook_regenerates_a_set_that_never_polls() {
    let case = Fleet(Case::shared());
    let files =
        json!({"repoURL": case.repo.url, "revision": "HEAD", "files": [{"path": "*.json"}], "requeueAfterSeconds": 0});
    let environment =
        |env: &str| json!({format!("{env}.json"): {"env": env}, format!("{env}/a.yaml"): config_map("a", "1")});
    let spec = json!({"generators": [{"git": files}], "template": {"spec": {"syncPolicy": null}}});
    let [dev, prod] = ["dev", "prod"].map(|env| member(&case, env));
    case.repo.commit(environment("dev"));
    case.plumb.objects("ApplicationSet").create(&set(&case, &[], spec));
    dev.until("creation", Value::is_object);

    case.repo.commit(environment("prod"));
    let push = json!({"ref": "refs/heads/main", "repository": {"html_url": case.repo.url, "default_branch": "main"}});
    let anyone = case.plumb.client("");
    let reply =
        anyone.request_with("POST", "/api/webhook", |request| request.header("x-github-event", "push").json(&push));
    assert_eq!(reply.status, 200);
    prod.until("creation", Value::is_object);
}
