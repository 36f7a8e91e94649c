//! Sends files as streams of messages.

use bytes::Bytes;
use tonic::Status;

const CHUNK_BYTES: usize = 1 << 20;

pub type Download<Message> = tokio_stream::Iter<std::vec::IntoIter<Result<Message, Status>>>;

pub fn download<Message>(messages: impl Iterator<Item = Message>) -> Download<Message> {
    tokio_stream::iter(messages.map(Ok).collect::<Vec<_>>())
}

pub fn chunks(file: Vec<u8>) -> impl Iterator<Item = Bytes> {
    let mut rest = Bytes::from(file);
    std::iter::from_fn(move || (!rest.is_empty()).then(|| rest.split_to(rest.len().min(CHUNK_BYTES))))
}
