//! Makes each of the daemon's flags a variable too, and a key of the config file.
//!
//! clap does the layering: it prefers a flag to a variable, and a variable to a default. The file's values become the
//! defaults, so a setting has one declaration and one parser wherever it comes from.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::{Arg, ArgMatches, Command};

use crate::server::read_text;

const CONFIG: &str = "config";

/// Parses the arguments, with the file's values as the defaults.
pub fn matches(command: Command) -> anyhow::Result<ArgMatches> {
    let command = for_each_setting(command, &with_variable);
    let first = command.clone().get_matches();
    let innermost = std::iter::successors(Some(&first), |matches| Some(matches.subcommand()?.1)).last();
    let Some(path) = innermost.and_then(|matches| matches.try_get_one::<PathBuf>(CONFIG).ok()?) else {
        return Ok(first);
    };
    let serve = command.find_subcommand("serve").expect("the daemon has a command");
    let values = read(path, serve).with_context(|| path.display().to_string())?;
    let with_default = |arg: Arg| match values.get(arg.get_id().as_str()) {
        Some(value) => arg.default_value(value.clone()),
        None => arg,
    };
    Ok(for_each_setting(command, &with_default).get_matches())
}

/// The settings are the flags of each command that takes a config file.
fn for_each_setting(command: Command, change: &dyn Fn(Arg) -> Arg) -> Command {
    let is_configured = command.get_arguments().any(|arg| arg.get_id() == CONFIG);
    let command = command.mut_args(|arg| if is_configured && !arg.is_positional() { change(arg) } else { arg });
    command.mut_subcommands(|subcommand| for_each_setting(subcommand, change))
}

fn with_variable(arg: Arg) -> Arg {
    let variable = format!("VOICEGATE_{}", arg.get_id().as_str().to_uppercase());
    match arg.get_default_values() {
        // A switch takes an optional value, and means true without one.
        [usual] if *usual == "true" || *usual == "false" => {
            arg.num_args(0..=1).default_missing_value("true").env(variable)
        }
        _ if arg.is_required_set() => arg,
        _ => arg.env(variable),
    }
}

/// Reads the file, and checks each value with its flag's own parser. The error names every fault at once.
fn read(path: &Path, serve: &Command) -> anyhow::Result<HashMap<String, String>> {
    let text = read_text(path)?;
    // The parser's full error would quote the line, which may hold a password.
    let table: toml::Table = text.parse().map_err(|error: toml::de::Error| {
        let line = text[..error.span().map_or(0, |span| span.start)].split('\n').count();
        anyhow::anyhow!("line {line}: {}", error.message())
    })?;
    let (mut values, mut faults) = (HashMap::new(), Vec::new());
    for (key, value) in table {
        match checked(&key, value, serve) {
            Ok(value) => _ = values.insert(key, value),
            Err(fault) => faults.push(format!("\n- {key}: {fault}")),
        }
    }
    anyhow::ensure!(faults.is_empty(), "the settings cannot be used:{}", faults.concat());
    Ok(values)
}

fn checked(key: &str, value: toml::Value, serve: &Command) -> Result<String, String> {
    let unknown = "unknown key; the keys are the flags of `voicegate serve --help`, with _ for -";
    let arg = serve.get_arguments().find(|arg| arg.get_id() == key && key != CONFIG).ok_or(unknown)?;
    let text = match value {
        toml::Value::String(text) => text,
        toml::Value::Table(_) if arg.get_value_names().is_some_and(|names| names == ["TABLE"]) => value.to_string(),
        toml::Value::Array(_) | toml::Value::Table(_) => return Err("it takes one value".into()),
        plain => plain.to_string(),
    };
    let flag = format!("--{}={text}", arg.get_long().unwrap_or_default());
    match Command::new("voicegate").arg(arg.clone()).try_get_matches_from(["voicegate", &flag]) {
        Ok(_) => Ok(text),
        Err(error) => Err(error.to_string().trim_start_matches("error: ").lines().next().unwrap_or_default().into()),
    }
}
