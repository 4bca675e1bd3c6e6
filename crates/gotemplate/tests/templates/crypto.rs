//! Passwords, keys and certificates are random, so they are put to use and not compared with Helm's.

use gotemplate::MissingKey;
use testkit::{KeyedCertificate, WebServer, json};

use crate::render;

fn text(source: &str) -> Result<String, String> {
    render(source, &json!({}), MissingKey::Error).map_err(|error| error.message)
}

#[test]
fn a_password_is_hashed_as_htpasswd_reads_it() {
    let line = text(r#"{{ htpasswd "ada" "open" }}"#).unwrap();
    assert!(line.starts_with("ada:$2a$10$") && bcrypt::verify("open", &line[4..]).unwrap(), "{line}");
    assert_eq!(text(r#"{{ htpasswd "a:b" "open" }}"#).unwrap(), "invalid username: a:b");
}

#[test]
fn a_client_that_trusts_the_authority_accepts_the_certificate() {
    for (authority, server) in [
        (r#"genCA "ca" 1"#, r#"genSignedCert "web" (list "127.0.0.1") nil 1 $ca"#),
        (
            r#"genPrivateKey "ed25519" | genCAWithKey "ca" 1"#,
            r#"genPrivateKey "ecdsa" | genSignedCertWithKey "web" (list "127.0.0.1") (list "localhost") 1 $ca"#,
        ),
        (r#"genSelfSignedCert "web" (list "127.0.0.1") nil 1"#, "$ca"),
    ] {
        let source = format!("{{{{ $ca := {authority} }}}}{{{{ $it := {server} }}}}");
        let parts = text(&(source + "{{ $ca.Cert }};{{ $it.Cert }};{{ $it.Key }}")).unwrap();
        let [trusted, certificate, key] = Vec::from_iter(parts.split(';').map(String::from)).try_into().unwrap();
        let web = WebServer::start_tls(Default::default(), KeyedCertificate { certificate, key }.server_config());
        let trusted = reqwest::Certificate::from_pem(trusted.as_bytes()).unwrap();
        let client = reqwest::blocking::Client::builder().no_proxy().tls_certs_only([trusted]).build().unwrap();
        assert_eq!(client.get(&web.url).send().unwrap().status(), 404, "{server}");
    }
}

#[test]
fn what_cannot_be_made_says_why_and_quotes_no_secret() {
    for (source, problem) in [
        (r#"genPrivateKey "rsa""#, "use ecdsa or ed25519"),
        (r#"encryptAES "hidden" "hidden""#, "error calling encryptAES: Plumb lacks"),
        (r#"genCAWithKey "ca" 1 "hidden""#, "BEGIN PRIVATE KEY"),
        (r#"genCA "ca" 9000000"#, "days"),
        (r#"genSignedCert "web" nil nil 1 "hidden""#, "result of genCA"),
        (r#"genSelfSignedCert "web" (list "web") nil 1"#, "not an IP"),
        (r#"repeat 13 "hidden" | bcrypt"#, "72 bytes"),
    ] {
        let error = text(&format!("{{{{ {source} }}}}")).unwrap_err();
        assert!(error.contains(problem) && !error.contains("hidden"), "{source}: {error}");
    }
}
