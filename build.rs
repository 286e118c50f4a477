//! The bundled features are embedded, so the binary is out of date when one is added or removed.

fn main() {
    println!("cargo::rerun-if-changed=features");
}
