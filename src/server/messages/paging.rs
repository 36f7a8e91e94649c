//! Lists come in pages. A page's token is its last key.

use crate::server::error::{ServerError, invalid};

pub const LARGEST_PAGE: u32 = 1000;

pub struct Page {
    pub after: String,
    pub size: u32,
}

impl Page {
    pub fn new(size: u32, token: String) -> Result<Self, ServerError> {
        let after = key("page_token", token)?;
        Ok(Self { after, size: if size == 0 { LARGEST_PAGE } else { size.min(LARGEST_PAGE) } })
    }

    /// Converts a page of records, and gives the next page's token, which is empty unless this page is full.
    pub fn messages<T: From<R>, R>(
        &self,
        records: impl IntoIterator<Item = R>,
        key: fn(&T) -> &String,
    ) -> (Vec<T>, String) {
        let items: Vec<T> = records.into_iter().map(Into::into).collect();
        let token = items.get(self.size as usize - 1).map(key).cloned().unwrap_or_default();
        (items, token)
    }
}

/// Checks a token or id that the server once gave out. None has a control character, and PostgreSQL refuses a NUL.
pub fn key(field: &'static str, text: String) -> Result<String, ServerError> {
    if text.contains(char::is_control) { Err(invalid(field)("it holds a control character")) } else { Ok(text) }
}
