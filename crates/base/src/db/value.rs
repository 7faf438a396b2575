//! Rust values as parameters and columns. Both databases hold only integers, text and bytes.

use std::borrow::Cow;

use serde::Serialize;
use serde::de::{DeserializeOwned, IntoDeserializer};

use crate::{Error, Id, Kind, Result, Time};

#[derive(Clone, Debug)]
pub enum Value<'a> {
    Null,
    Int(i64),
    Text(Cow<'a, str>),
    Bytes(Cow<'a, [u8]>),
}

impl<'a> Value<'a> {
    pub(super) fn into_owned(self) -> Value<'static> {
        match self {
            Value::Null => Value::Null,
            Value::Int(number) => Value::Int(number),
            Value::Text(text) => Value::Text(text.into_owned().into()),
            Value::Bytes(bytes) => Value::Bytes(bytes.into_owned().into()),
        }
    }

    pub fn into_text(self) -> Result<Cow<'a, str>> {
        if let Value::Text(text) = self { Ok(text) } else { Err(unexpected("text")) }
    }
}

pub trait Param {
    fn to_value(&self) -> Result<Value<'_>>;
}

pub trait FromValue: Sized {
    fn from_value(value: Value<'_>) -> Result<Self>;
}

/// A row of a result, read from left to right.
pub struct Row<'a> {
    pub(super) column: &'a dyn Fn(usize) -> Result<Value<'a>>,
    pub(super) next: usize,
}

impl Row<'_> {
    pub fn take<T: FromValue>(&mut self) -> Result<T> {
        self.next += 1;
        T::from_value((self.column)(self.next - 1)?)
    }

    /// The next column, which holds our own JSON.
    pub fn json<T: DeserializeOwned>(&mut self) -> Result<T> {
        match self.take::<Option<Json<T>>>()? {
            Some(Json(value)) => Ok(value),
            None => Ok(serde_json::from_str("null")?),
        }
    }
}

pub trait FromRow: Sized {
    fn from_row(row: &mut Row) -> Result<Self>;
}

impl<T: FromValue> FromRow for T {
    fn from_row(row: &mut Row) -> Result<Self> {
        row.take()
    }
}

macro_rules! tuple_rows {
    ($(($($part:ident),+))+) => {$(
        impl<$($part: FromRow),+> FromRow for ($($part,)+) {
            fn from_row(row: &mut Row) -> Result<Self> {
                Ok(($($part::from_row(row)?,)+))
            }
        }
    )+};
}
tuple_rows!((A, B)(A, B, C)(A, B, C, D)(A, B, C, D, E)(A, B, C, D, E, F));

/// A value kept as JSON in a text column.
pub struct Json<T>(pub T);

impl<T: Serialize> Param for Json<T> {
    fn to_value(&self) -> Result<Value<'_>> {
        Ok(Value::Text(serde_json::to_string(&self.0)?.into()))
    }
}

impl<T: DeserializeOwned> FromValue for Json<T> {
    fn from_value(value: Value<'_>) -> Result<Self> {
        Ok(Json(crate::json::read_stored(&value.into_text()?)?))
    }
}

/// Stores and displays an enum of plain variants as the word that it has in JSON.
#[macro_export]
macro_rules! stored_as_word {
    ($name:ty) => {
        impl $crate::db::Param for $name {
            fn to_value(&self) -> $crate::Result<$crate::db::Value<'_>> {
                Ok($crate::db::Value::Text($crate::db::to_word(self).into()))
            }
        }

        impl $crate::db::FromValue for $name {
            fn from_value(value: $crate::db::Value<'_>) -> $crate::Result<Self> {
                $crate::db::from_word(&value.into_text()?)
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(&$crate::db::to_word(self))
            }
        }
    };
}

#[doc(hidden)]
pub fn to_word(value: &impl Serialize) -> String {
    if let Ok(serde_json::Value::String(word)) = serde_json::to_value(value) { word } else { String::new() }
}

#[doc(hidden)]
pub fn from_word<T: DeserializeOwned>(word: &str) -> Result<T> {
    T::deserialize(word.into_deserializer()).map_err(|error: serde_json::Error| error.into())
}

macro_rules! integers {
    ($($int:ty),+) => {$(
        impl Param for $int {
            fn to_value(&self) -> Result<Value<'_>> {
                Ok(Value::Int(i64::try_from(*self).unwrap_or(i64::MAX)))
            }
        }

        impl FromValue for $int {
            fn from_value(value: Value<'_>) -> Result<Self> {
                let number = if let Value::Int(number) = value { Self::try_from(number).ok() } else { None };
                number.ok_or_else(|| unexpected(stringify!($int)))
            }
        }
    )+};
}
integers!(i64, u64, u32);

impl Param for bool {
    fn to_value(&self) -> Result<Value<'_>> {
        Ok(Value::Int((*self).into()))
    }
}

impl FromValue for bool {
    fn from_value(value: Value<'_>) -> Result<Self> {
        i64::from_value(value).map(|number| number != 0)
    }
}

impl Param for str {
    fn to_value(&self) -> Result<Value<'_>> {
        Ok(Value::Text(self.into()))
    }
}

impl Param for String {
    fn to_value(&self) -> Result<Value<'_>> {
        self.as_str().to_value()
    }
}

impl FromValue for String {
    fn from_value(value: Value<'_>) -> Result<Self> {
        value.into_text().map(Cow::into_owned)
    }
}

impl Param for Vec<u8> {
    fn to_value(&self) -> Result<Value<'_>> {
        Ok(Value::Bytes(self.into()))
    }
}

impl Param for [u8] {
    fn to_value(&self) -> Result<Value<'_>> {
        Ok(Value::Bytes(self.into()))
    }
}

impl FromValue for Vec<u8> {
    fn from_value(value: Value<'_>) -> Result<Self> {
        if let Value::Bytes(bytes) = value { Ok(bytes.into_owned()) } else { Err(unexpected("bytes")) }
    }
}

impl<T: Param> Param for Option<T> {
    fn to_value(&self) -> Result<Value<'_>> {
        self.as_ref().map_or(Ok(Value::Null), Param::to_value)
    }
}

impl<T: FromValue> FromValue for Option<T> {
    fn from_value(value: Value<'_>) -> Result<Self> {
        if let Value::Null = value { Ok(None) } else { T::from_value(value).map(Some) }
    }
}

impl<T: Param + ?Sized> Param for &T {
    fn to_value(&self) -> Result<Value<'_>> {
        (**self).to_value()
    }
}

pub(super) fn unexpected(wanted: &str) -> Error {
    Error::internal(format!("a column of the database does not hold {wanted}"))
}

impl Param for Time {
    fn to_value(&self) -> Result<Value<'_>> {
        Ok(Value::Int(self.0))
    }
}

impl FromValue for Time {
    fn from_value(value: Value<'_>) -> Result<Self> {
        i64::from_value(value).map(Time)
    }
}

impl<K> Param for Id<K> {
    fn to_value(&self) -> Result<Value<'_>> {
        self.as_str().to_value()
    }
}

impl<K> FromValue for Id<K> {
    fn from_value(value: Value<'_>) -> Result<Self> {
        Ok(value.into_text()?.as_ref().into())
    }
}

crate::stored_as_word!(Kind);
