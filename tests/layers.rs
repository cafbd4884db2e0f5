//! The runtime's imports run one way: down through its layers, and never in a circle of files.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use syn::{Item, UseTree, Visibility};

const LAYERS: [&str; 15] = [
    "testing", "wire", "failover", "retrier", "call", "key", "context", "upstream", "rules",
    "record", "classify", "time", "model", "random", "redact",
];

type Module = Vec<String>;

fn paths(tree: &UseTree) -> Vec<Module> {
    match tree {
        UseTree::Path(path) => (paths(&path.tree).into_iter())
            .map(|rest| [vec![path.ident.to_string()], rest].concat())
            .collect(),
        UseTree::Name(name) => vec![vec![name.ident.to_string()]],
        UseTree::Rename(name) => vec![vec![name.ident.to_string()]],
        UseTree::Glob(_) => vec![vec![]],
        UseTree::Group(group) => group.items.iter().flat_map(paths).collect(),
    }
}

/// Each module under `path`, and the full paths that it imports for its own use.
fn read(path: &Path, module: &[String], imports: &mut BTreeMap<Module, Vec<Module>>) {
    if path.is_dir() {
        for entry in fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()) {
            let name = entry.file_stem().unwrap().to_str().unwrap().to_owned();
            let inner = Some(name).filter(|name| name != "mod" && name != "lib");
            read(&entry, &[module, inner.as_slice()].concat(), imports);
        }
    } else if path.extension().is_some_and(|extension| extension == "rs") {
        let file = syn::parse_file(&fs::read_to_string(path).unwrap()).unwrap();
        let used = file.items.iter().flat_map(|item| match item {
            Item::Use(item) if matches!(item.vis, Visibility::Inherited) => paths(&item.tree),
            _ => Vec::new(),
        });
        let full = used.map(|path| match path[0].as_str() {
            "crate" => path[1..].to_vec(),
            "super" => [&module[..module.len() - 1], &path[1..]].concat(),
            _ => [module, &path].concat(),
        });
        imports.insert(module.to_vec(), full.collect());
    }
}

#[test]
fn imports_run_one_way() {
    let mut imports = BTreeMap::new();
    read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("retry-runtime/src"), &[], &mut imports);
    let layer = |module: &Module| {
        LAYERS.iter().position(|name| module.first().is_some_and(|it| it == name))
    };
    let mut uses: BTreeMap<&Module, BTreeSet<&Module>> = BTreeMap::new();
    for (module, paths) in &imports {
        let home = |path: &Module| imports.keys().rfind(|known| path.starts_with(known)).unwrap();
        let used: BTreeSet<_> = paths.iter().map(home).filter(|used| *used != module).collect();
        for other in &used {
            assert!(
                layer(other) >= layer(module),
                "{module:?} imports {other:?}, which is above it"
            );
        }
        uses.insert(module, used);
    }
    assert!(uses.len() > 50);
    while let Some(&leaf) = uses.iter().find(|(_, used)| used.is_empty()).map(|(module, _)| module)
    {
        uses.remove(leaf);
        uses.values_mut().for_each(|used| _ = used.remove(leaf));
    }
    assert!(uses.is_empty(), "there is a circle among {uses:#?}");
}
