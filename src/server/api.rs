//! The `voicegate.v1` messages, clients and servers, generated from `proto/`.

#![expect(clippy::large_enum_variant, reason = "the code is generated, and decisions are rare")]

tonic::include_proto!("voicegate.v1");

pub(super) const DESCRIPTORS: &[u8] = tonic::include_file_descriptor_set!("descriptors");
