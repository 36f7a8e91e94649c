//! Writes the tiny speaker network that `tests/reference/networks.py` describes. The numbers are onnx.proto's tags.

use prost::encoding;
use tempfile::NamedTempFile;

use super::project_path;

fn number(tag: u32, value: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    encoding::uint64::encode(tag, &(value as u64), &mut bytes);
    bytes
}

fn field(tag: u32, value: impl Into<Vec<u8>>) -> Vec<u8> {
    let mut bytes = Vec::new();
    encoding::bytes::encode(tag, &value.into(), &mut bytes);
    bytes
}

fn message(tag: u32, fields: &[Vec<u8>]) -> Vec<u8> {
    field(tag, fields.concat())
}

fn node(operator: &str, inputs: &[&str], output: &str, attributes: &[Vec<u8>]) -> Vec<u8> {
    let inputs = inputs.iter().flat_map(|input| field(1, *input)).collect();
    message(1, &[inputs, field(2, output), field(4, operator), attributes.concat()])
}

fn list(name: &str, values: &[usize]) -> Vec<u8> {
    message(5, &[field(1, name), values.iter().flat_map(|&value| number(8, value)).collect(), number(20, 7)])
}

fn floats(tag: u32, name: &str, open_axes: &[&str], width: usize) -> Vec<u8> {
    let open_axes = open_axes.iter().flat_map(|axis| field(1, field(2, *axis))).collect();
    let shape = message(2, &[open_axes, field(1, number(1, width))]);
    message(tag, &[field(1, name), field(2, message(1, &[number(1, 1), shape]))])
}

pub fn network(input: &str, metadata: &[(&str, &str)], bands: usize) -> NamedTempFile {
    let known = std::fs::read(project_path("tests/reference/networks.json")).unwrap();
    let ripples = serde_json::from_slice::<serde_json::Value>(&known).unwrap()["ripples"].take();
    let ripples: Vec<[f64; 2]> = serde_json::from_value(ripples).unwrap();
    let weight = |[centre, period]: [f64; 2], band: usize| {
        let offset = band as f64 - centre;
        ((-(offset / 6.0).powi(2)).exp() * (std::f64::consts::TAU * offset / period).cos()) as f32
    };
    let weights =
        ripples.iter().flat_map(|&ripple| (0..bands).flat_map(move |band| weight(ripple, band).to_le_bytes()));
    let shape = [ripples.len(), bands, 1].map(|size| number(1, size)).concat();
    let pointwise = [list("kernel_shape", &[1]), list("pads", &[0, 0]), list("strides", &[1]), list("dilations", &[1])];
    let drop_axis = message(5, &[field(1, "keepdims"), number(3, 0), number(20, 2)]);
    let graph = [
        node("Transpose", &[input], "bands", &[list("perm", &[0, 2, 1])]),
        node("Conv", &["bands", "ripples"], "swings", &pointwise),
        node("Relu", &["swings"], "rises", &[]),
        node("ReduceMean", &["rises"], "embs", &[list("axes", &[2]), drop_axis]),
        message(5, &[shape, number(2, 1), field(8, "ripples"), field(9, weights.collect::<Vec<u8>>())]),
        floats(11, input, &["B", "T"], bands),
        floats(12, "embs", &["B"], ripples.len()),
    ];
    let metadata = metadata.iter().flat_map(|(key, value)| message(14, &[field(1, *key), field(2, *value)])).collect();
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, [number(1, 8), message(7, &graph), field(8, number(2, 13)), metadata].concat()).unwrap();
    file
}

/// In WeSpeaker's form.
pub fn tiny_network() -> NamedTempFile {
    network("feats", &[], 80)
}
