//! Remembers across restarts which objects were found Synced, so that a new process need not ask the server again.
//!
//! The file is a table of seals. An object's place follows from its desired content, and a seal is a digest of all that
//! its judgement rested on. A collision, a torn write or a lost file is therefore only a miss.

use std::fs::File;
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use manifest::Digest;

const SEAL: usize = 16;
/// At most 16 MiB, of which only the blocks in use take room.
const PLACES: u64 = 1 << 20;

pub(crate) struct Ledger(File);

impl Ledger {
    pub fn open(path: &Path) -> io::Result<Self> {
        File::options().read(true).write(true).create(true).truncate(false).mode(0o600).open(path).map(Self)
    }

    pub fn has(&self, desired: Digest, seal: Digest) -> bool {
        let mut found = [0; SEAL];
        self.0.read_exact_at(&mut found, offset(desired)).is_ok() && found == seal.as_ref()
    }

    /// `None` withdraws what was there.
    pub fn set(&self, desired: Digest, seal: Option<Digest>) {
        // On a full disk the object is merely judged again.
        let _ = self.0.write_all_at(seal.unwrap_or_default().as_ref(), offset(desired));
    }
}

fn offset(desired: Digest) -> u64 {
    let number = desired.as_ref().iter().take(4).fold(0, |number, byte| number << 8 | u64::from(*byte));
    number % PLACES * SEAL as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seal_outlasts_the_process_until_it_is_replaced_or_withdrawn() {
        let folder = tempfile::tempdir().unwrap();
        let open = || Ledger::open(&folder.path().join("ledger")).unwrap();
        let [object, other, first, second] = ["object", "other", "first", "second"].map(|name| Digest::of([name]));
        assert!(!open().has(object, first));
        open().set(object, Some(first));
        assert_eq!(
            [open().has(object, first), open().has(object, second), open().has(other, first)],
            [true, false, false]
        );
        open().set(object, None);
        assert!(!open().has(object, first));
    }
}
