//! The API's messages as JSON, with their fields' own names and with defaults written out.

use std::sync::LazyLock;

use prost_reflect::{DescriptorPool, DynamicMessage, SerializeOptions};
use serde_json::Value;
use tonic::Status;

use crate::server::api;

pub static API: LazyLock<DescriptorPool> =
    LazyLock::new(|| DescriptorPool::decode(api::DESCRIPTORS).expect("the descriptors are valid"));

pub fn of_dynamic(message: &DynamicMessage) -> Result<Value, Status> {
    let options = SerializeOptions::new().use_proto_field_name(true).skip_default_fields(false);
    let serialised = message.serialize_with_options(serde_json::value::Serializer, &options);
    serialised.map_err(|error| Status::internal(error.to_string()))
}

pub fn of<M: prost::Name>(message: &M) -> Result<Value, Status> {
    let mut dynamic = DynamicMessage::new(API.get_message_by_name(&M::full_name()).expect("it is one of the API's"));
    dynamic.transcode_from(message).expect("it has that type");
    of_dynamic(&dynamic)
}
