//! Gathers the passing twins as modules of one crate, which is far quicker than a build of each.

use std::{env, error::Error, fmt::Write, fs, path::Path};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=.");
    let mut modules = String::new();
    for twin in glob::glob("*/*.ok.rs")? {
        let twin = twin?;
        let name = twin.to_string_lossy().replace(".ok.rs", "").replace(['/', '\\'], "_");
        let path = std::path::absolute(twin)?;
        writeln!(modules, "mod {name} {{ include!({path:?}); }}")?;
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("twins.rs"), modules)?)
}
