//! Webhooks, which anyone who can reach the server may send.

use fuzz::Fuzzer;
use http::{HeaderMap, HeaderName, HeaderValue};
use source::webhook;

/// Headers, each on a line, and then the body.
const REQUESTS: [&str; 7] = [
    "x-github-event:push\nx-hub-signature:sha1=00ff\n{\"ref\":\"refs/tags/v1.2\",\"repository\":{\"ssh_url\":\"git@h:o/r.git\"}}",
    "x-gitea-event:pull_request\nx-gitea-signature:00\npayload=%7B%22repository%22:%7B%22full_name%22:%22o/r%22%7D%7D",
    "x-gitlab-event:Push Hook\n{\"ref\":\"refs/heads/a\",\"project\":{\"id\":1,\"path_with_namespace\":\"o/r\",\"web_url\":\"http://h:80/o/r\"}}",
    "x-hook-uuid:{1}\nx-event-key:repo:push\n{\"repository\":{\"links\":{\"html\":{\"href\":\"https://h/o/r\"}}},\"push\":{\"changes\":[{\"new\":{\"type\":\"branch\",\"name\":\"a\"}}]}}",
    "x-event-key:repo:refs_changed\n{\"repository\":{\"links\":{\"clone\":[{\"href\":\"ssh://git@[::1]:7999/o/r\"}]}},\"changes\":[{\"ref\":{\"id\":\"refs/heads/a\"}}]}",
    "x-event-key:pr:opened\n{\"pullRequest\":{\"toRef\":{\"repository\":{\"slug\":\"r\",\"project\":{\"key\":\"O\"}}}}}",
    "x-vss-activityid:1\n{\"eventType\":\"git.push\",\"resource\":{\"refUpdates\":[{\"name\":\"refs/heads/a\"}],\"repository\":{\"remoteUrl\":\"https://h/o/_git/r\"}}}",
];

#[test]
fn a_fuzzed_webhook_is_refused_or_read_and_never_passes_for_signed() {
    Fuzzer::new("webhooks", 2000, REQUESTS).words("null [] {} true %00 @ :// sha256= xn-- ..").run(|request| {
        let mut lines = request.rsplit(|byte| *byte == b'\n');
        let body = lines.next()?;
        let header = |line: &[u8]| {
            let (name, value) = line.split_at(line.iter().position(|byte| *byte == b':')?);
            HeaderName::from_bytes(name).ok().zip(HeaderValue::from_bytes(&value[1..]).ok())
        };
        let headers: HeaderMap = lines.filter_map(header).take(20).collect();
        assert!(!matches!(webhook::parse(&headers, body, |_| Some("unguessed".into())), Ok(Some(_))));
        let push = webhook::parse(&headers, body, |_| None).ok()??;
        for revision in ["HEAD", "a", "1.*"] {
            assert!(!push.concerns("https://h/o/r.git", revision) || push.is_at("git@h:o/r"));
        }
        Some(())
    });
}
