//! Who may reach the daemon, and what they may do: API keys, roles and TLS.

pub mod guard;
pub mod tls;
