use std::process::Command;

#[test]
fn a_short_soak_adds_up() {
    let mut soak = Command::new(env!("CARGO_BIN_EXE_umbilical-soak"));
    let output = soak.args(["--seed=1", "--seconds=3", "--events=500000"]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}
