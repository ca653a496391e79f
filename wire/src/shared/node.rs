//! A JSON tree that borrows from its source. Clients and hosts bend every shape, which rules out
//! derived structs, and `serde_json::Value` would copy and hash every key and string.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde::{Serialize, Serializer};
use serde_json::Number;

use super::parse::parse;
use super::seen::{SEEN, Seen};
use crate::{DecodeError, Json, Text};

pub(crate) type Member<'a> = (Cow<'a, str>, Node<'a>);

#[derive(Clone, Debug)]
pub(crate) enum Node<'a> {
    Null,
    Bool(bool),
    Number(Number),
    String(Cow<'a, str>),
    /// A string of a shared object, copied and hashed once.
    Text(Text),
    Array(Vec<Node<'a>>),
    Object(Members<'a>),
}

#[derive(Clone, Debug)]
pub(crate) enum Members<'a> {
    Own(Vec<Member<'a>>),
    Shared(Arc<Shared>),
}

/// An object that outlives its source.
#[derive(Debug)]
pub(crate) struct Shared {
    members: Vec<Member<'static>>,
    json: OnceLock<Json>,
    source: Option<Source>,
}

/// The bytes that an item of a request's list was parsed from.
#[derive(Clone, Copy, Debug)]
pub(super) struct Source {
    pub digest: u64,
    pub bytes: usize,
}

impl<'a> Members<'a> {
    pub(crate) fn to_mut(&mut self) -> &mut Vec<Member<'a>> {
        match self {
            Self::Own(members) => members,
            Self::Shared(shared) => {
                *self = Self::Own(shared.members.clone());
                self.to_mut()
            }
        }
    }
}

impl<'a> Deref for Members<'a> {
    type Target = [Member<'a>];

    #[inline]
    fn deref(&self) -> &Self::Target {
        match self {
            Self::Own(members) => members,
            Self::Shared(shared) => &shared.members,
        }
    }
}

/// A node of the wrong shape. Its place is looked up by address, so only a failure pays for a path.
pub(crate) struct WrongShape {
    address: usize,
    problem: String,
}

pub(crate) type Read<T> = Result<T, WrongShape>;

impl<'a> Node<'a> {
    pub(crate) fn parse(json: &'a [u8]) -> Result<Self, DecodeError> {
        Self::parse_with(json, None)
    }

    /// Like [`Self::parse`], and quicker where this thread has parsed the same messages or tools lately.
    pub(crate) fn parse_request(json: &'a [u8]) -> Result<Self, DecodeError> {
        SEEN.with_borrow_mut(|seen| {
            seen.has_found = false;
            Self::parse_with(json, Some(seen))
        })
    }

    fn parse_with(json: &'a [u8], seen: Option<&mut Seen>) -> Result<Self, DecodeError> {
        // One check of the whole text is quicker than the parser's check of each string. The standard
        // library's is several times slower, and says where the fault is.
        let json = simdutf8::basic::from_utf8(json).or_else(|_| str::from_utf8(json));
        let json = json.map_err(|error| DecodeError(format!("not UTF-8: {error}")))?;
        let json = json.trim_start_matches('\u{feff}');
        parse(json, seen)
            .map_or_else(|| serde_json::from_str(json), Ok)
            .map_err(|error| DecodeError(format!("not JSON: {error}")))
    }

    pub(crate) fn of_members(members: Vec<Member<'a>>) -> Self {
        Self::Object(Members::Own(members))
    }

    /// The same value, free of its source. An object is then cloned in constant time.
    pub(super) fn into_shared(self, source: Option<Source>) -> Node<'static> {
        match self {
            Self::Null => Node::Null,
            Self::Bool(value) => Node::Bool(value),
            Self::Number(number) => Node::Number(number),
            Self::String(_) | Self::Text(_) => Node::Text(self.text()),
            Self::Array(items) => Node::Array(items.into_iter().map(|it| it.into_shared(None)).collect()),
            Self::Object(Members::Shared(shared)) => Node::Object(Members::Shared(shared)),
            Self::Object(Members::Own(members)) => {
                let share = |(key, value): Member| (key.into_owned().into(), value.into_shared(None));
                let shared = Shared {
                    members: members.into_iter().map(share).collect(),
                    json: OnceLock::new(),
                    source,
                };
                Node::Object(Members::Shared(shared.into()))
            }
        }
    }

    pub(super) fn source(&self) -> Option<Source> {
        if let Self::Object(Members::Shared(shared)) = self { shared.source } else { None }
    }

    /// The member called `key`, or null.
    #[inline]
    pub(crate) fn get(&self, key: &str) -> &Self {
        self.find(|name| name == key)
    }

    /// Like [`Self::get`], for Google's APIs, which take both `camelCase` and `snake_case`.
    pub(crate) fn any_case(&self, key: &str) -> &Self {
        self.find(|name| same_name(name, key))
    }

    #[inline]
    fn find(&self, matches: impl Fn(&str) -> bool) -> &Self {
        self.members().iter().find(|(name, _)| matches(name)).map_or(&Node::Null, |(_, value)| value)
    }

    #[inline]
    pub(crate) fn members(&self) -> &[Member<'a>] {
        if let Self::Object(members) = self { members } else { &[] }
    }

    /// An array's items. A lone value counts as a list of one, and null as an empty list.
    pub(crate) fn items(&self) -> &[Self] {
        match self {
            Self::Array(items) => items,
            Self::Null => &[],
            lone => std::slice::from_ref(lone),
        }
    }

    pub(crate) fn present(&self) -> Option<&Self> {
        (!matches!(self, Self::Null)).then_some(self)
    }

    pub(crate) fn or<'s>(&'s self, other: &'s Self) -> &'s Self {
        self.present().unwrap_or(other)
    }

    pub(crate) fn is_object(&self) -> bool {
        matches!(self, Self::Object(_))
    }

    #[inline]
    pub(crate) fn as_str(&self) -> Option<&str> {
        match self {
            Self::String(text) => Some(text),
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    /// The string, or an empty one for any other value.
    pub(crate) fn str(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    #[inline]
    pub(crate) fn text(&self) -> Text {
        self.nonempty().unwrap_or_default()
    }

    #[inline]
    pub(crate) fn nonempty(&self) -> Option<Text> {
        match self {
            Self::String(text) if !text.is_empty() => Some(text.as_ref().into()),
            Self::Text(text) if !text.is_empty() => Some(text.clone()),
            _ => None,
        }
    }

    pub(crate) fn kind(&self) -> &str {
        self.get("type").str()
    }

    pub(crate) fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(value) = self { Some(*value) } else { None }
    }

    pub(crate) fn is_true(&self) -> bool {
        self.as_bool() == Some(true)
    }

    /// A whole number, also where it is written `12.0` or, as protobuf may, `"12"`.
    pub(crate) fn as_count(&self) -> Option<u64> {
        match self {
            Self::Number(number) => {
                number.as_u64().or_else(|| number.as_f64().filter(|n| *n >= 0.0).map(|n| n as u64))
            }
            other => other.as_str()?.parse().ok(),
        }
    }

    pub(crate) fn count(&self) -> u64 {
        self.as_count().unwrap_or(0)
    }

    pub(crate) fn to_json(&self) -> Json {
        let write = || Json::from_compact(&serde_json::to_string(self).expect("keys are strings"));
        match self {
            Self::Object(Members::Shared(shared)) => shared.json.get_or_init(write).clone(),
            _ => write(),
        }
    }

    pub(crate) fn json(&self) -> Option<Json> {
        self.present().map(Self::to_json)
    }

    /// A string as it is, any other value as compact JSON, and null as nothing.
    pub(crate) fn text_or_json(&self) -> Text {
        match self {
            Self::Null | Self::String(_) | Self::Text(_) => self.text(),
            value => value.to_json().text().clone(),
        }
    }

    pub(crate) fn need(&self, key: &str) -> Read<&Self> {
        self.object()?.get(key).present().ok_or_else(|| self.wrong_shape(format!("`{key}` is missing")))
    }

    pub(crate) fn need_str(&self, key: &str) -> Read<&str> {
        let value = self.need(key)?;
        value.as_str().ok_or_else(|| value.wrong_shape("expected a string"))
    }

    pub(crate) fn object(&self) -> Read<&Self> {
        if self.is_object() { Ok(self) } else { Err(self.wrong_shape("expected an object")) }
    }

    pub(crate) fn wrong_shape(&self, problem: impl Into<String>) -> WrongShape {
        WrongShape { address: std::ptr::from_ref(self).addr(), problem: problem.into() }
    }

    /// Words a wrong shape that was found below this root.
    pub(crate) fn explain(&self, wrong: WrongShape) -> DecodeError {
        let path = self.path_to(wrong.address).unwrap_or_default();
        let place = if path.is_empty() { "top level" } else { path.trim_start_matches('.') };
        DecodeError(format!("{place}: {}", wrong.problem))
    }

    fn path_to(&self, address: usize) -> Option<String> {
        match self {
            _ if std::ptr::from_ref(self).addr() == address => Some(String::new()),
            Self::Array(items) => items
                .iter()
                .enumerate()
                .find_map(|(i, item)| Some(format!("[{i}]{}", item.path_to(address)?))),
            _ => self
                .members()
                .iter()
                .find_map(|(key, value)| Some(format!(".{key}{}", value.path_to(address)?))),
        }
    }
}

/// Whether two names differ only in letter case and word separators.
pub(crate) fn same_name(a: &str, b: &str) -> bool {
    letters(a).eq(letters(b))
}

pub(crate) fn letters(name: &str) -> impl DoubleEndedIterator<Item = u8> {
    name.bytes().filter(|byte| !matches!(byte, b'_' | b'-')).map(|byte| byte.to_ascii_lowercase())
}

impl Serialize for Node<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Bool(value) => value.serialize(serializer),
            Self::Number(number) => number.serialize(serializer),
            Self::String(_) | Self::Text(_) => self.str().serialize(serializer),
            Self::Array(items) => items.serialize(serializer),
            Self::Object(members) => serializer.collect_map(members.iter().map(|(key, value)| (key, value))),
        }
    }
}

impl<'de> Deserialize<'de> for Node<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NodeVisitor)
    }
}

struct NodeVisitor;

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = Node<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any JSON value")
    }

    fn visit_unit<E>(self) -> Result<Node<'de>, E> {
        Ok(Node::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Node<'de>, E> {
        Ok(Node::Bool(value))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Node<'de>, E> {
        Ok(Node::Number(value.into()))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Node<'de>, E> {
        Ok(Node::Number(value.into()))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Node<'de>, E> {
        Ok(Number::from_f64(value).map_or(Node::Null, Node::Number))
    }

    fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Node<'de>, E> {
        Ok(Node::String(text.into()))
    }

    fn visit_str<E>(self, text: &str) -> Result<Node<'de>, E> {
        Ok(Node::String(text.to_owned().into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Node<'de>, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = seq.next_element()? {
            items.push(item);
        }
        Ok(Node::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Node<'de>, A::Error> {
        let mut members = Vec::new();
        while let Some((Node::String(key), value)) = map.next_entry()? {
            members.push((key, value));
        }
        Ok(Node::of_members(members))
    }
}
