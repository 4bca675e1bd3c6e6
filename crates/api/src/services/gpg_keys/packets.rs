//! Reads just enough of armoured OpenPGP keys (RFC 4880) to tell them apart and describe them. GnuPG judges signatures.

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

const BEGIN: &str = "-----BEGIN PGP PUBLIC KEY BLOCK-----";
const END: &str = "-----END PGP PUBLIC KEY BLOCK-----";
const SECRET_KEY: u8 = 5;
const PUBLIC_KEY: u8 = 6;
const SECRET_SUBKEY: u8 = 7;
const USER: u8 = 13;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Key {
    #[serde(rename = "keyID")]
    pub id: String,
    pub fingerprint: String,
    pub owner: String,
    pub trust: String,
    pub sub_type: String,
    /// This key alone, armoured.
    pub key_data: String,
}

pub fn read(text: &str) -> Result<Vec<Key>> {
    let keys = text.split(BEGIN).skip(1).map(|block| keys(&unarmour(block)?)).collect::<Option<Vec<_>>>();
    keys.map(|keys| keys.concat()).filter(|keys| !keys.is_empty()).ok_or_else(|| {
        Error::invalid("the data is not one or more public keys of version 4, as `gpg --armor --export` prints them")
    })
}

fn unarmour(block: &str) -> Option<Vec<u8>> {
    let lines = block.split_once(END)?.0.lines().map(str::trim);
    let is_checksum = |line: &str| line.len() == 5 && line.starts_with('=');
    BASE64_STANDARD.decode(lines.filter(|line| !line.contains(':') && !is_checksum(line)).collect::<String>()).ok()
}

fn armour(bytes: &[u8]) -> String {
    let lines: Vec<_> = bytes.chunks(48).map(|line| BASE64_STANDARD.encode(line)).collect();
    let shift = |crc: u32, _| if crc & 0x80_0000 == 0 { crc << 1 } else { (crc << 1) ^ 0x186_4CFB };
    let crc = bytes.iter().fold(0xB7_04CE, |crc, byte| (0..8).fold(crc ^ (u32::from(*byte) << 16), shift));
    format!("{BEGIN}\n\n{}\n={}\n{END}\n", lines.join("\n"), BASE64_STANDARD.encode(&crc.to_be_bytes()[1..]))
}

/// Each key is its own packet and all that follow, up to the next key.
fn keys(mut bytes: &[u8]) -> Option<Vec<Key>> {
    let mut keys: Vec<(Key, Vec<u8>)> = Vec::new();
    while !bytes.is_empty() {
        let before = bytes;
        match packet(&mut bytes)? {
            (SECRET_KEY | SECRET_SUBKEY, _) => return None,
            (PUBLIC_KEY, body) => keys.push((describe(body)?, Vec::new())),
            (USER, body) if keys.last()?.0.owner.is_empty() => {
                keys.last_mut()?.0.owner = String::from_utf8_lossy(body).replace(char::is_control, " ");
            }
            _ => {}
        }
        keys.last_mut()?.1.extend(&before[..before.len() - bytes.len()]);
    }
    Some(keys.into_iter().map(|(key, packets)| Key { key_data: armour(&packets), ..key }).collect())
}

fn number(bytes: &mut &[u8], size: usize) -> Option<usize> {
    Some(bytes.split_off(..size)?.iter().fold(0, |number, byte| number << 8 | usize::from(*byte)))
}

fn packet<'a>(bytes: &mut &'a [u8]) -> Option<(u8, &'a [u8])> {
    let head = *bytes.split_off_first()?;
    let (tag, length) = match head >> 6 {
        0b10 if head & 3 < 3 => (head >> 2 & 0xF, number(bytes, 1 << (head & 3))?),
        0b11 => match number(bytes, 1)? {
            short @ ..192 => (head & 0x3F, short),
            high @ ..224 => (head & 0x3F, ((high - 192) << 8) + number(bytes, 1)? + 192),
            255 => (head & 0x3F, number(bytes, 4)?),
            _ => return None,
        },
        _ => return None,
    };
    Some((tag, bytes.split_off(..length)?))
}

fn describe(body: &[u8]) -> Option<Key> {
    let [4, _, _, _, _, algorithm, first, second, ..] = *body else { return None };
    let hashed = [&[0x99], &u16::try_from(body.len()).ok()?.to_be_bytes()[..], body].concat();
    let fingerprint = hex::encode_upper(digest(&SHA1_FOR_LEGACY_USE_ONLY, &hashed));
    let bits = u16::from_be_bytes([first, second]);
    let sub_type = match algorithm {
        1..=3 => format!("rsa{bits}"),
        17 => format!("dsa{bits}"),
        19 => "ecdsa".into(),
        22 | 27 => "ed25519".into(),
        _ => "unknown".into(),
    };
    Some(Key { id: fingerprint[24..].into(), fingerprint, sub_type, trust: "unknown".into(), ..Key::default() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzzed_keys_are_refused_or_each_reads_back_from_its_own_armour() {
        let key = [4, 0, 0, 0, 1, 1, 8, 0, 0xAB];
        let old = [&[0x98, 9][..], &key, &[0xB4, 3], b"ada", &[0x99, 0, 9], &key].concat();
        let new = [&[0xC6, 255, 0, 0, 0, 9][..], &key, &[0xCD, 192, 0], &[b'a'; 192]].concat();
        fuzz::Fuzzer::new("gpg", 1000, [armour(&old).into_bytes(), old, new]).run(|input| {
            for key in read(&String::from_utf8_lossy(input)).or_else(|_| read(&armour(input))).ok()? {
                assert_eq!(serde_json::json!(read(&key.key_data).unwrap()), serde_json::json!([key]));
            }
            Some(())
        });
    }
}
