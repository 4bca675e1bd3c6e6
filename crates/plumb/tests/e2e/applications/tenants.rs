//! A team with its own namespace of Applications, whose writes are made as its project's service account.

use std::collections::BTreeSet;

use testkit::objects::{IN_CLUSTER, Vary, config_map, project, text};
use testkit::{Case, Client, Plumb, Transport, json};

use super::User;
use crate::api::assert_has;

#[test]
fn a_team_works_in_its_own_namespace_with_the_rights_of_its_service_account() {
    let plumb = Plumb::prepare();
    let tenant = plumb.plane.kube.namespace("tenant");
    let parameters = json!({"application.namespaces": tenant, "server.sync.replace.allowed": "false"});
    plumb.configure("argocd-cmd-params-cm", parameters);
    plumb.configure("argocd-cm", json!({"application.sync.impersonation.enabled": "true"}));
    let account = json!({"server": IN_CLUSTER, "namespace": "*", "defaultServiceAccount": "deployer"});
    let limits = json!({"sourceNamespaces": [tenant], "destinationServiceAccounts": [account]});
    plumb.objects("AppProject").create(&project("team", limits));
    plumb.launch();
    let mut case = Case::on(&plumb);
    case.app_namespace = tenant.clone();
    case.create_namespace();
    let deployer = plumb.plane.service_account(&case.namespace, "deployer");
    let rules = json!([{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get", "create", "patch"]}]);
    plumb.plane.grant(&deployer.user, &case.namespace, rules);
    case.repo.commit(json!({"a.yaml": config_map("a", "1")}));

    let own = format!("applications, *, team/{tenant}/*, allow");
    let (team, _) = plumb.account(&[own.as_str(), "projects, get, team, allow"]);
    let create = |client: &Client, namespace: &str| {
        let app = case.manifest(json!({"project": "team", "syncPolicy": null}));
        client.request("POST", "applications", app.with(json!({"metadata": {"namespace": namespace}}))).status
    };
    assert_eq!([create(&team, ""), create(&plumb.admin(), "default"), create(&team, &tenant)], [403, 400, 200]);
    let admin = User::admin(&case, Transport::Grpc);
    assert_eq!(admin.tries("GET", "", json!(null)).0, 403, "a bare name is one in Plumb's namespace");
    let user = User { client: team.over(Transport::GrpcWeb), name: format!("{tenant}/{}", case.name) };
    assert_has(&user.fails("sync APP --replace"), &["server.sync.replace.allowed"]);
    assert_has(&user.runs("sync APP"), &["Succeeded"]);
    assert_eq!(user.diff("--revision main"), [""; 0]);

    let at = format!("/resource?appNamespace={tenant}&namespace={}&resourceName=a&kind=ConfigMap", case.namespace);
    let mark = plumb.audit.mark();
    assert_eq!(admin.tries("POST", &at, json!(r#"{"data": {"value": "2"}}"#)).0, 200);
    assert_has(&admin.tries("DELETE", &at, json!(null)).1, &["forbidden", "deployer"]);
    let writes = plumb.audit.writes_since(mark).into_iter().filter(|write| write.uri.contains("/configmaps/a"));
    let as_whom: BTreeSet<_> = writes.map(|write| write.impersonated).collect();
    assert_eq!(as_whom, BTreeSet::from([Some(deployer.user.clone())]));
    assert_eq!(case.value("a"), "2");

    let settings = team.get("settings");
    let switches = ["appsInAnyNamespaceEnabled", "impersonationEnabled", "syncWithReplaceAllowed"];
    assert_eq!(switches.map(|name| settings[name] == true), [true, true, false]);
    assert_eq!(text(&team.get("applications")["items"][0]["metadata"]["namespace"]), tenant);
}
