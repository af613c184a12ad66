use std::{env, fs};

const FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/adf.d.ts");

#[test]
fn the_shipped_file_is_what_the_registry_gives() {
    let expected = umbilical::script::declarations();
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(FILE, expected).unwrap();
    } else {
        let shipped = fs::read_to_string(FILE).unwrap().replace("\r\n", "\n");
        assert!(shipped == expected, "docs/adf.d.ts is out of date; run again with UPDATE_DOCS=1");
    }
}
