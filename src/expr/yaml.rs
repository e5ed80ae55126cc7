//! Reads an agent's YAML as JSON, keeping each number as it was spelled.
//!
//! YAML would read `0200` as 200 and `2025.10` as 2025.1, and a search for either would then find nothing.

use std::fmt;

use serde::de::{
    Deserialize, DeserializeSeed, Deserializer, Error as _, IgnoredAny, MapAccess, SeqAccess, Visitor,
};
use serde_json::Value;

use super::json;

/// The members of these maps are parameters, whose values are all text.
const PARAMETER_MAPS: [&str; 3] = ["parameters", "config", "attributes"];

/// A number becomes a string of its spelling. A parameter that is a list or a map becomes JSON
/// text, in which a number stays a number if JSON can spell it that way.
pub fn parse_agent(text: &str) -> Result<Value, serde_saphyr::Error> {
    // Without strict booleans, `no` and `y` would turn into booleans. A snippet could show a secret.
    let options = || serde_saphyr::options! { strict_booleans: true, with_snippet: false, non_finite_float_policy: serde_saphyr::NonFiniteFloatPolicy::AsString };
    // The parser gives a scalar's spelling only when it is asked for a string, so a first reading
    // finds out where the scalars are.
    let shape = serde_saphyr::with_deserializer_from_str_with_options(text, options(), |yaml| {
        AnyShape.deserialize(yaml)
    })?;
    let node = serde_saphyr::with_deserializer_from_str_with_options(text, options(), |yaml| {
        Shaped(&shape).deserialize(yaml)
    })?;
    Ok(node.into_value())
}

enum Node {
    Number(String),
    /// A boolean has a spelling too, such as `True`.
    Boolean(bool, String),
    OtherScalar(Value),
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
}

impl Node {
    fn into_value(self) -> Value {
        match self {
            Self::Number(spelling) => spelling.into(),
            Self::Boolean(value, _) => value.into(),
            Self::OtherScalar(value) => value,
            Self::List(items) => items.into_iter().map(Self::into_value).collect(),
            Self::Map(members) => {
                let member = |(name, node): (String, Self)| match node {
                    Self::Map(parameters) if PARAMETER_MAPS.contains(&name.as_str()) => (
                        name,
                        parameters.into_iter().map(|(name, node)| (name, node.into_parameter())).collect(),
                    ),
                    other => (name, other.into_value()),
                };
                members.into_iter().map(member).collect()
            }
        }
    }

    fn into_parameter(self) -> Value {
        match self {
            Self::Number(spelling) | Self::Boolean(_, spelling) => spelling.into(),
            Self::OtherScalar(value) => value,
            container => container.to_json().into(),
        }
    }

    fn to_json(&self) -> String {
        match self {
            Self::Number(spelling) if serde_json::from_str::<IgnoredAny>(spelling).is_ok() => {
                spelling.clone()
            }
            Self::Number(spelling) => json::quote(spelling),
            Self::Boolean(value, _) => value.to_string(),
            Self::OtherScalar(value) => value.to_string(),
            Self::List(items) => {
                format!("[{}]", items.iter().map(Self::to_json).collect::<Vec<_>>().join(","))
            }
            Self::Map(members) => {
                let pairs =
                    members.iter().map(|(name, node)| format!("{}:{}", json::quote(name), node.to_json()));
                format!("{{{}}}", pairs.collect::<Vec<_>>().join(","))
            }
        }
    }
}

/// Makes the first reading, in which only a scalar's type counts. Unlike `Value`, it takes a number of any size.
#[derive(Clone, Copy)]
struct AnyShape;

impl<'de> DeserializeSeed<'de> for AnyShape {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, yaml: D) -> Result<Value, D::Error> {
        yaml.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for AnyShape {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("text, a number, a boolean, a list or a map")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_str<E>(self, _: &str) -> Result<Value, E> {
        Ok("".into())
    }

    fn visit_i64<E>(self, _: i64) -> Result<Value, E> {
        Ok(0.into())
    }

    fn visit_u64<E>(self, _: u64) -> Result<Value, E> {
        Ok(0.into())
    }

    fn visit_i128<E>(self, _: i128) -> Result<Value, E> {
        Ok(0.into())
    }

    fn visit_u128<E>(self, _: u128) -> Result<Value, E> {
        Ok(0.into())
    }

    fn visit_f64<E>(self, _: f64) -> Result<Value, E> {
        Ok(0.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let mut shapes = Vec::new();
        while let Some(shape) = items.next_element_seed(self)? {
            shapes.push(shape);
        }
        Ok(shapes.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Value, A::Error> {
        let mut shapes = serde_json::Map::new();
        while let Some(name) = members.next_key::<String>()? {
            shapes.insert(name, members.next_value_seed(self)?);
        }
        Ok(shapes.into())
    }
}

/// Reads the node that the first reading gave as this value.
struct Shaped<'a>(&'a Value);

impl<'de> DeserializeSeed<'de> for Shaped<'_> {
    type Value = Node;

    fn deserialize<D: Deserializer<'de>>(self, yaml: D) -> Result<Node, D::Error> {
        match self.0 {
            Value::Number(_) => String::deserialize(yaml).map(Node::Number),
            Value::Bool(value) => String::deserialize(yaml).map(|spelling| Node::Boolean(*value, spelling)),
            Value::Array(_) => yaml.deserialize_seq(self),
            Value::Object(_) => yaml.deserialize_map(self),
            Value::String(_) => String::deserialize(yaml).map(|text| Node::OtherScalar(text.into())),
            Value::Null => Value::deserialize(yaml).map(Node::OtherScalar),
        }
    }
}

impl<'de> Visitor<'de> for Shaped<'_> {
    type Value = Node;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a list or a map")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Node, A::Error> {
        let mut nodes = Vec::new();
        while let Some(node) = items.next_element_seed(Shaped(&self.0[nodes.len()]))? {
            nodes.push(node);
        }
        Ok(Node::List(nodes))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Node, A::Error> {
        let mut nodes = Vec::new();
        while let Some(name) = members.next_key::<String>()? {
            let shape =
                self.0.get(&name).ok_or_else(|| A::Error::custom(format!("put the key {name} in quotes")))?;
            nodes.push((name, members.next_value_seed(Shaped(shape))?));
        }
        Ok(Node::Map(nodes))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn numbers_keep_their_spelling_through_anchors_and_nesting() {
        let yaml = "name: 1.10\nparameters: &shared\n  code: 0200\n  off: no\n  \
            body: {codes: [0200, 2025.10, 7, 0x1F], 404: true, none: ~}\nconfig: {<<: *shared, off: 1e3}\n";
        let body = r#"{"codes":["0200",2025.10,7,"0x1F"],"404":true,"none":null}"#;
        assert_eq!(
            parse_agent(yaml).unwrap(),
            json!({
                "name": "1.10",
                "parameters": {"code": "0200", "off": "no", "body": body},
                "config": {"code": "0200", "off": "1e3", "body": body},
            })
        );
    }

    #[test]
    fn so_do_booleans_and_numbers_that_no_type_can_hold() {
        for scalar in ["True", "false", "12e4567", ".inf", "12345678901234567890123"] {
            let agent = parse_agent(&format!("parameters: {{value: {scalar}}}")).unwrap();
            assert_eq!(agent["parameters"]["value"], scalar);
        }
    }

    proptest! {
        #![proptest_config(crate::expr::seeded())]
        #[test]
        fn any_numeric_scalar_reaches_a_parameter_unchanged(scalar in r"[+-]?(0[xob])?[0-9][0-9_]{0,24}(\.[0-9]{0,4})?([eE][+-]?[0-9])?") {
            let agent = parse_agent(&format!("parameters: {{value: {scalar}}}")).unwrap();
            prop_assert_eq!(&agent["parameters"]["value"], &scalar);
        }
    }
}
