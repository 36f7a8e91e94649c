//! Who may reach the daemon, and what they may do: API keys, roles and TLS.

pub mod denial;
pub mod grant;
pub mod guard;
pub mod tls;
