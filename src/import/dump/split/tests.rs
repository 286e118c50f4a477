use std::io::BufReader;

use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;

/// Each piece's kind and its parsed text, read through a buffer of this size.
fn pieces(text: &str, buffer: usize) -> Result<Vec<(String, Value)>, SplitError> {
    let mut all = Vec::new();
    split(&mut BufReader::with_capacity(buffer, text.as_bytes()), &mut |piece, _| {
        let value = serde_saphyr::from_slice(&piece.text).unwrap();
        all.push((piece.kind.unwrap_or_default(), value));
    })?;
    Ok(all)
}

/// The value with no unused field, and with null for whatever that leaves empty.
fn used(value: &Value) -> Value {
    match value {
        Value::Array(items) if !items.is_empty() => items.iter().map(used).collect(),
        Value::Object(fields) if fields.keys().any(|key| !is_unused(key.as_bytes())) => {
            let kept = fields.iter().filter(|(key, _)| !is_unused(key.as_bytes()));
            kept.map(|(key, field)| (key.clone(), used(field))).collect()
        }
        Value::Array(_) | Value::Object(_) => Value::Null,
        scalar => scalar.clone(),
    }
}

fn values() -> impl Strategy<Value = Value> {
    let texts =
        ["a", "", "x: y", "- z", "\"}]\\", "one\nenv:\n  - two\n", "env:", "# no", "---", "é"];
    let leaf =
        prop_oneof![prop::sample::select(texts.to_vec()).prop_map(Value::from), Just(json!(1))];
    leaf.prop_recursive(4, 24, 4, |inner| {
        let keys = prop::sample::select(vec!["a", "env", "image", "items", "kind", "labels"]);
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::btree_map(keys, inner, 0..4).prop_map(|fields| json!(fields)),
        ]
    })
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_list_gives_its_items_whole_but_for_the_unused_fields(
        specs in prop::collection::vec(values(), 1..4),
        buffer in 1..40usize,
    ) {
        let items = Vec::from_iter(specs.iter().map(|spec| json!({"kind": "Pod", "spec": spec})));
        let list = json!({"apiVersion": "v1", "items": items, "kind": "List"});
        let wanted = Vec::from_iter(items.iter().map(|item| ("Pod".to_owned(), used(item))));
        for text in [list.to_string(), format!("{list:#}"), serde_saphyr::to_string(&list).unwrap()] {
            let found = pieces(&text, buffer).unwrap().into_iter().map(|(kind, it)| (kind, used(&it)));
            prop_assert_eq!(&Vec::from_iter(found), &wanted, "{}", text);
        }
    }

    #[test]
    fn no_text_panics(text in r#"([-{}\[\]:", \n\\]|items|kind|env|apiVersion){0,40}"#) {
        _ = split(&mut text.as_bytes(), &mut |_, _| {});
    }
}

#[test]
fn a_label_may_be_named_like_an_unused_field() {
    let pod =
        json!({"kind": "Pod", "metadata": {"labels": {"env": "prod"}}, "spec": {"env": ["s"]}});
    for text in [pod.to_string(), serde_saphyr::to_string(&pod).unwrap()] {
        let (_, found) = pieces(&text, 64).unwrap().remove(0);
        assert_eq!((&found["metadata"], &found["spec"]["env"]), (&pod["metadata"], &Value::Null));
    }
}

#[test]
fn the_items_of_cluster_info_get_their_lists_kind_and_its_logs_are_passed_over() {
    let log = "==== START logs for container c of pod n/p ====\n{\"kind\": \"Node\"\n---\n\
               no break==== END logs for container c of pod n/p ====\n";
    let end = "Cluster info dumped to standard output\n";
    for [nodes, pods] in [
        [
            r#"{"kind": "NodeList", "apiVersion": "v1", "items": [{"a": 1}]}"#,
            r#"{"items": [{"a": 1}], "kind": "PodList"}"#,
        ],
        [
            "apiVersion: v1\nitems:\n- a: 1\nkind: NodeList",
            "---\napiVersion: v1\nitems:\n  - a: 1\nkind: PodList",
        ],
    ] {
        let found = pieces(&format!("{nodes}\n{log}{pods}\n{log}{end}"), 64).unwrap();
        assert_eq!(found, ["Node", "Pod"].map(|kind| (kind.to_owned(), json!({"a": 1}))));
    }
}

#[test]
fn what_is_cut_short_is_named_by_its_line() {
    for text in [
        "apiVersion: v1\nitems:\n- kind: Pod\n- kind: Pod\n  spec:\n",
        "{\"items\": [\n{},\n\n{\"kind\": \"Pod\"",
        "{}\n\n\n==== START logs for container c of pod n/p ====\nmore",
    ] {
        assert!(matches!(pieces(text, 64), Err(SplitError::CutShort(4))), "{text}");
    }
}
