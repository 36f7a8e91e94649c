//! Reads and builds the API's messages, for both services.

pub mod convert;
pub mod json;
pub mod paging;
pub mod results;
