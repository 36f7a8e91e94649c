use std::path::PathBuf;

use prost::Message;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto");
    println!("cargo::rerun-if-changed=src/store/migrations");
    let descriptors = protox::compile(["voicegate/v1/verifier.proto", "voicegate/v1/trainer.proto"], ["proto"])?;
    // Reflection serves these, and `compile_fds` does not write them.
    std::fs::write(PathBuf::from(std::env::var("OUT_DIR")?).join("descriptors.bin"), descriptors.encode_to_vec())?;
    let mut messages = tonic_prost_build::Config::new();
    messages.enable_type_names();
    Ok(tonic_prost_build::configure().bytes(".").compile_fds_with_config(descriptors, messages)?)
}
