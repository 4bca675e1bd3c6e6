//! The shapes of REST replies that scripts written for Argo CD rely on.

use testkit::objects::{config_map, items, secret, text};
use testkit::{Case, Plumb, Transport, Value, json};

use super::User;
use super::streams::next_where;

fn state(json_in_a_string: &Value) -> Value {
    serde_json::from_str(text(json_in_a_string)).unwrap()
}

#[test]
fn a_missing_object_is_in_the_tree_and_what_is_desired_has_its_mark() {
    let case = Case::shared();
    case.deploy(json!({"a.yaml": config_map("a", "1")}), json!({}));
    let user = User::admin(&case, Transport::Grpc);
    let mut trees = user.client.open("GET", &format!("stream/{}", user.path("/resource-tree")), |request| request);
    next_where(&mut trees, |_| true);
    case.push(json!({"b.yaml": secret("b", json!({"key": "value"}))}));
    let missing = json!({"version": "v1", "kind": "Secret", "namespace": case.namespace, "name": "b",
        "health": {"status": "Missing"}});
    next_where(&mut trees, |tree| tree["nodes"][1] == missing);
    assert_eq!(user.get("/resource-tree")["nodes"][1], missing);

    let mark = |object: &Value| state(object)["metadata"]["annotations"]["argocd.argoproj.io/tracking-id"].take();
    let marks = [("ConfigMap", "a"), ("Secret", "b")]
        .map(|(kind, name)| json!(format!("{}:/{kind}:{}/{name}", case.name, case.namespace)));
    let managed = ["a", "b"].map(|name| user.get(&format!("/managed-resources?name={name}"))["items"][0].take());
    assert_eq!(managed.iter().map(|item| mark(&item["targetState"])).collect::<Vec<_>>(), marks);
    let rendered: Vec<_> = items(&user.get("/manifests")["manifests"]).iter().map(mark).collect();
    assert!(marks.iter().all(|mark| rendered.contains(mark)), "{rendered:?}");
    assert_eq!(state(&managed[0]["normalizedLiveState"]), state(&managed[0]["predictedLiveState"]));
    assert_eq!((&managed[1]["normalizedLiveState"], &managed[1]["modified"]), (&json!("null"), &json!(true)));
}

#[test]
fn lists_have_a_version_and_a_refused_stream_has_the_error_of_a_stream() {
    let admin = Plumb::shared().admin();
    for list in ["applications", "applicationsets", "projects", "projects/default/events"] {
        assert!(text(&admin.get(list)["metadata"]["resourceVersion"]).parse::<u64>().is_ok(), "{list}");
    }
    let reply = admin.request("GET", "stream/applications/absent/resource-tree", Value::Null);
    let message = reply.json()["error"]["message"].take();
    let error = json!({"grpc_code": 7, "http_code": 403, "http_status": "Forbidden", "message": message});
    assert_eq!((reply.status, reply.json()), (403, json!({"error": error})));
}
