//! Declares types whose JSON follows Go's rules, since that is what Argo CD's clients write and expect.

use serde::{Deserialize, Deserializer};

/// A JSON object with camel-case keys. An absent or null field reads as empty. Fields under `always` are always
/// written, and required by the CRD; those under `omit_empty` are left out when empty.
macro_rules! objects {
    ($(
        $(#[$meta:meta])*
        $name:ident {
            $(always { $($(#[$always_meta:meta])* $always:ident: $always_type:ty),* $(,)? })?
            $(omit_empty { $($(#[$omit_meta:meta])* $omit:ident: $omit_type:ty),* $(,)? })?
        }
    )*) => {$(
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        $(#[$meta])*
        #[serde(rename_all = "camelCase")]
        pub struct $name {
            $($(
                $(#[$always_meta])*
                #[serde(default, deserialize_with = "crate::declare::null_as_empty")]
                pub $always: $always_type,
            )*)?
            $($(
                $(#[$omit_meta])*
                #[serde(
                    default,
                    deserialize_with = "crate::declare::null_as_empty",
                    skip_serializing_if = "crate::declare::is_empty"
                )]
                pub $omit: $omit_type,
            )*)?
        }
    )*};
}

/// Compiles the code that reads and writes a large type once, here. Left generic, it is compiled again for each format
/// in each crate, which doubles the binary. Declare the type with `#[serde(remote = "ItsOwnName")]`.
macro_rules! compiled_once {
    ($($name:ident),*) => {$(
        const _: () = {
            struct Derived<'a>(&'a $name);

            impl serde::Serialize for Derived<'_> {
                fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                    $name::serialize(self.0, to)
                }
            }

            #[inline(never)]
            fn write<'a>(value: &'a Derived<'a>) -> &'a dyn erased_serde::Serialize {
                value
            }

            #[inline(never)]
            fn read(from: &mut dyn erased_serde::Deserializer<'_>) -> erased_serde::Result<$name> {
                $name::deserialize(from)
            }

            impl serde::Serialize for $name {
                fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                    erased_serde::serialize(write(&Derived(self)), to)
                }
            }

            impl<'de> serde::Deserialize<'de> for $name {
                fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                    read(&mut <dyn erased_serde::Deserializer>::erase(from)).map_err(serde::de::Error::custom)
                }
            }
        };
    )*};
}

/// A string with a fixed vocabulary. The empty string, and a word that Plumb does not know, read as `Unset`.
macro_rules! words {
    ($($(#[$meta:meta])* $name:ident { $($(#[$word_meta:meta])* $word:ident),* $(,)? })*) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
        pub enum $name {
            $($(#[$word_meta])* $word,)*
            #[default]
            #[serde(rename = "", other)]
            Unset,
        }

        impl $name {
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$word => stringify!($word),)*
                    Self::Unset => "",
                }
            }

            pub fn parse(text: &str) -> Option<Self> {
                [$(Self::$word),*].into_iter().find(|word| word.as_str() == text)
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        schema!($name, { "type": "string" });
    )*};
}

/// Gives a type a fixed CRD schema.
macro_rules! schema {
    ($name:ident, $schema:tt) => {
        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!($schema)
            }
        }
    };
}

pub(crate) fn null_as_empty<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(from: D) -> Result<T, D::Error> {
    Option::deserialize(from).map(Option::unwrap_or_default)
}

pub(crate) fn is_empty<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
