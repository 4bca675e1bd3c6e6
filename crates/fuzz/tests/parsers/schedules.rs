//! Sync windows.

use engine::window::{Trigger, WindowState};
use fuzz::Fuzzer;
use model::{SyncWindow, Time};

fn state(text: &str, now: Time) -> Option<WindowState> {
    let [schedule, duration, time_zone] = text.split(';').map(String::from).collect::<Vec<_>>().try_into().ok()?;
    let window = SyncWindow { kind: "deny".into(), schedule, duration, time_zone, ..SyncWindow::default() };
    WindowState::all("p", [&window], now).ok()
}

#[test]
fn a_fuzzed_window_is_refused_or_changes_only_in_the_future() {
    let seeds = ["0 22 * * *;8h;", "*/15 1-3,9 1 JAN-MAR MON-FRI;1h30m;Europe/Paris", "30 2 29 3 *;90;Europe/Paris"];
    // An hour before summer time begins in Paris.
    let now = Time::parse("2026-03-29T00:00:00Z").unwrap();
    Fuzzer::new("windows", 300, seeds).words("? L W # + @daily 31 59 60 SUN ms ns").run_text(move |text| {
        let state = state(text, now)?;
        assert_eq!(state.blocks(Trigger::Automated).is_some(), state.active().count() == 1);
        assert!(state.next_change().is_none_or(|change| change > now), "it would be asked again at once");
        Some(())
    });
}
