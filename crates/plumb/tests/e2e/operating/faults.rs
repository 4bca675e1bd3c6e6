//! One short round of the soak.

use soak::{Fault, Soak};
use testkit::{ControlPlane, Plumb};

#[test]
fn everything_converges_after_faults_with_no_wrong_deletion_and_no_repeated_hook() {
    // The control plane at home serves other tests too, and a test of replicas already waits for a frozen one.
    let without = vec![Fault::RestartHome, Fault::Freeze];
    Soak { seed: 1, applications: 10, rounds: 1, without, logs: None }.run(Plumb::binary(), ControlPlane::shared());
}
