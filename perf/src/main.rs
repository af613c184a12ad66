//! Times umbilical beside its peers.

fn main() {}
