//! The macros that turn one declaration into a struct, its JSON and its entry in the registry.

/// Declares event types, and lists them in `TYPES`.
///
/// ```text
/// /// A one-line summary.
/// Stable standalone "wire.name" => StructName { fields as for `record!` }
/// ```
///
/// The second word says how a host comes by the event: `standalone` (a literal), `derived` (a
/// helper; fields are private), `paired` (a guard), `derived_pair` (both) or `reserved` (not at
/// all). After the fields, `unless function;` names what finds fields that do not go together.
macro_rules! events {
    ($(
        #[doc = $summary:literal]
        $stability:ident $class:ident $type:literal => $name:ident { $($fields:tt)* }
        $(unless $flaw:path;)?
    )+) => {
        $(
            record!($class #[doc = concat!("`", $type, "`:", $summary)] $name { $($fields)* });
            events!(@standalone $class $name);

            impl EventPayload for $name<'_> {
                const TYPE: &'static str = $type;

                #[inline]
                fn write_json(&self, out: &mut Vec<u8>) -> Result<(), EventError> {
                    $(if let Some(flaw) = $flaw(self) {
                        return Err(EventError::Serialize(format!("{}: {flaw}", $type)));
                    })?
                    self.write(out)
                }
            }

            impl<'a> FromPayload<'a> for $name<'a> {
                fn from_payload(payload: Payload<'a>) -> Result<Self, ReadError> {
                    Self::read(payload.raw()).map_err(|mismatch| mismatch.in_event($type))
                }
            }
        )+

        pub(super) const TYPES: &[TypeInfo] = &[$(TypeInfo {
            name: $type,
            struct_name: stringify!($name),
            stability: Stability::$stability,
            summary: $summary.trim_ascii(),
            fields: $name::FIELDS,
        }),+];
    };
    (@standalone paired $name:ident) => {};
    (@standalone derived_pair $name:ident) => {};
    (@standalone reserved $name:ident) => {};
    (@standalone $class:ident $name:ident) => {
        impl Standalone for $name<'_> {}
    };
}

/// Declares a struct that is a JSON object. A field is written in one of these ways:
///
/// ```text
/// name: Str<'a>;                           required
/// id: Option<Str<'a>>;                     left out when `None`
/// file_path("filePath"): Option<…> | null; another name on the wire; `null` when `None`
/// params: Json<'a> as "unknown[]" = EMPTY; its TypeScript type; its default
/// = "isError": "true", "What it says.";    last: always this JSON, and not in the struct
/// ```
macro_rules! record {
    ($class:ident #[$struct_doc:meta] $name:ident {
        $(
            $(#[doc = $doc:literal])+
            $field:ident $(($wire:literal))? : $type:ty
            $(| $null:ident)? $(as $typescript:literal)? $(= $default:expr)?;
        )*
        $(= $constant:literal: $json:literal, $constant_doc:literal;)?
    }) => {
        record!(@struct $class #[$struct_doc] $name {
            $($(#[doc = $doc])+ $field: $type = first!($($default,)? Default::default());)*
        });

        impl<'a> $name<'a> {
            const FIELDS: &'static [FieldInfo] = &[
                $(FieldInfo {
                    name: first!($($wire,)? stringify!($field)),
                    optional: <$type>::OPTIONAL && !given!($($null)?),
                    doc: concat!($($doc),+).trim_ascii(),
                    typescript: || {
                        first!($(String::from($typescript),)? <$type>::typescript())
                            $(+ concat!(" | ", stringify!($null)))?
                    },
                },)*
                $(FieldInfo {
                    name: $constant,
                    optional: false,
                    doc: $constant_doc,
                    typescript: || $json.into(),
                },)?
            ];
        }

        impl<'a> Field<'a> for $name<'a> {
            fn typescript() -> String {
                object_type(Self::FIELDS)
            }

            #[inline]
            fn write(&self, out: &mut Vec<u8>) -> Result<(), EventError> {
                let start = out.len();
                $(if given!($($null)?) || !self.$field.is_absent() {
                    let key = concat!(",\"", first!($($wire,)? stringify!($field)), "\":");
                    out.extend_from_slice(key.as_bytes());
                    self.$field.write(out)?;
                })*
                $(out.extend_from_slice(concat!(",\"", $constant, "\":", $json).as_bytes());)?
                self.extra.finish_object(Self::FIELDS, start, out)
            }

            fn read(raw: Raw<'a>) -> Result<Self, Mismatch> {
                let (found, extra) = sort_members::<{ $name::FIELDS.len() }>(raw, Self::FIELDS)?;
                let _next = &mut Self::FIELDS.iter().zip(found);
                Ok(Self { $($field: read_next(_next)?,)* extra })
            }
        }

        impl Serialize for $name<'_> {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serialize_written(|out| self.write(out), serializer)
            }
        }
    };
    (@struct derived_pair $($rest:tt)+) => {
        record!(@struct derived $($rest)+);
    };
    (@struct derived #[$struct_doc:meta] $name:ident {
        $($(#[$doc:meta])+ $field:ident: $type:ty = $default:expr;)*
    }) => {
        #[$struct_doc]
        #[derive(Debug, Clone, PartialEq)]
        pub struct $name<'a> {
            $(pub(in crate::taxonomy) $field: $type,)*
            pub(in crate::taxonomy) extra: Extra<'a>,
        }

        impl<'a> $name<'a> {
            /// The fields that this version does not know.
            pub fn extra(&self) -> &Extra<'a> {
                &self.extra
            }
        }
    };
    (@struct $class:ident #[$struct_doc:meta] $name:ident {
        $($(#[$doc:meta])+ $field:ident: $type:ty = $default:expr;)*
    }) => {
        #[$struct_doc]
        #[derive(Debug, Clone, PartialEq)]
        pub struct $name<'a> {
            $($(#[$doc])+ pub $field: $type,)*
            /// The fields that this version does not know.
            pub extra: Extra<'a>,
        }

        impl Default for $name<'_> {
            #[inline]
            fn default() -> Self {
                Self { $($field: $default,)* extra: Extra::default() }
            }
        }
    };
}

/// Declares enums that are strings on the wire, and carry the values that they do not know.
macro_rules! open_enums {
    ($(#[$doc:meta] $name:ident { $($variant:ident = $wire:literal),+ $(,)? })+) => {$(
        #[$doc]
        #[derive(Debug, Clone, Eq)]
        #[non_exhaustive]
        pub enum $name {
            $(#[doc = concat!("`\"", $wire, "\"`")] $variant,)+
            /// Any other value.
            Other(Str<'static>),
        }

        impl $name {
            /// The value on the wire.
            pub fn as_str(&self) -> &str {
                match self {
                    $(Self::$variant => $wire,)+
                    Self::Other(other) => other,
                }
            }

            fn known(value: &str) -> Option<Self> {
                match value {
                    $($wire => Some(Self::$variant),)+
                    _ => None,
                }
            }
        }

        /// The first variant.
        impl Default for $name {
            fn default() -> Self {
                first!($(Self::$variant),+)
            }
        }

        impl PartialEq for $name {
            fn eq(&self, other: &Self) -> bool {
                self.as_str() == other.as_str()
            }
        }

        impl From<&str> for $name {
            fn from(value: &str) -> Self {
                Self::known(value).unwrap_or_else(|| Self::Other(value.to_owned().into()))
            }
        }

        impl<'a> Field<'a> for $name {
            fn typescript() -> String {
                concat!($("\"", $wire, "\" | ",)+ "(string & {})").into()
            }

            #[inline]
            fn write(&self, out: &mut Vec<u8>) -> Result<(), EventError> {
                Str::from(self.as_str()).write(out)
            }

            fn read(raw: Raw<'a>) -> Result<Self, Mismatch> {
                Ok(Self::from(&*Str::read(raw)?))
            }
        }
    )+};
}

macro_rules! first {
    ($first:expr $(, $rest:expr)*) => {
        $first
    };
}

macro_rules! given {
    () => {
        false
    };
    ($token:tt) => {
        true
    };
}

pub(super) use {events, first, given, open_enums, record};

// What the macros' expansions name.
pub(super) use super::info::{FieldInfo, Stability, TypeInfo};
pub(super) use super::payload::{
    EventPayload, Extra, Field, FromPayload, Json, Mismatch, ReadError, Standalone, Str,
    object_type, read_next, serialize_written, sort_members,
};
pub(super) use crate::event::{EventError, Payload};
pub(super) use crate::json::Raw;
pub(super) use serde::{Serialize, Serializer};
