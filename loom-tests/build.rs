//! Turns the switch in `sync.rs` to loom, so that plain `cargo test` runs the models.

fn main() {
    println!("cargo::rustc-cfg=loom");
    println!("cargo::rerun-if-changed=build.rs");
}
