//! The bundled features and subjects are embedded, so the binary is out of date when one is added or removed.

fn main() {
    println!("cargo::rerun-if-changed=features");
    println!("cargo::rerun-if-changed=fixtures");
}
