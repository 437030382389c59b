//! No import circle, and no import from a room above, in any crate.

use std::path::PathBuf;

use ramflow_testkit::in_repository;

use crate::imports::Imports;

/// From the bottom up. Those on one floor do not use each other.
const FLOORS: [&[&str]; 8] = [
    &["elapsed", "error", "progress", "secrets", "slurm_command", "wording"],
    &["plan"],
    &["cache"],
    &["run"],
    &["audit", "dvc", "report"],
    &["study"],
    &["cli"],
    &["compat"],
];

fn crates_in(folder: &str) -> Vec<PathBuf> {
    in_repository(folder).read_dir().unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn no_crate_has_an_import_circle() {
    let crates = [vec![in_repository("")], crates_in("crates"), crates_in("stages")].concat();
    assert!(crates.len() > 20);
    let circles = crates.iter().flat_map(|folder| {
        let name = folder.file_name().unwrap_or_default().display();
        Imports::of(&folder.join("src"))
            .circles()
            .into_iter()
            .map(move |circle| format!("{name}: {circle:?}"))
    });
    assert_eq!(circles.collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn a_room_uses_only_those_below_it() {
    let floor = |room: &str| {
        FLOORS
            .iter()
            .position(|rooms| rooms.contains(&room))
            .unwrap_or_else(|| panic!("`{room}` is on no floor"))
    };
    let mut edges = Imports::of(&in_repository("src")).between_siblings();
    edges.retain(|(from, _)| !from.contains("::"));
    assert!(edges.contains(&("run".into(), "cache".into())));
    edges.retain(|(from, to)| floor(to) >= floor(from));
    assert_eq!(edges, [].into());
}

#[test]
fn no_crate_builds_on_a_worker_or_the_runner_and_none_on_the_old_catalogue() {
    let workers =
        crates_in("stages").into_iter().map(|folder| folder.file_name().unwrap().display().to_string());
    let workspace = std::fs::read_to_string(in_repository("Cargo.toml")).unwrap();
    assert!(workers.count() > 10 && !workspace.contains("path = \"stages/"));
    for folder in [vec![in_repository("")], crates_in("crates"), crates_in("stages")].concat() {
        let manifest = std::fs::read_to_string(folder.join("Cargo.toml")).unwrap();
        let dependencies = manifest.split("\n[").filter(|section| section.starts_with("dependencies]"));
        for line in dependencies.flat_map(str::lines) {
            assert!(
                !line.contains("path =") && !line.starts_with("ramflow-catalog"),
                "{folder:?} has {line}"
            );
        }
    }
}

#[test]
fn a_circle_is_found_through_a_re_export_and_a_nested_use() {
    let folder = tempfile::tempdir().unwrap();
    let files = [
        ("lib.rs", "mod a; mod b; mod c; pub use a::A;"),
        ("a.rs", "use super::{b::{B}, c::C};"),
        ("b.rs", "fn f() -> crate::A {}"),
        ("c.rs", "// crate::a::A\nconst C: &str = \"crate::a::A\";"),
    ];
    files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
    let mut circles = Imports::of(folder.path()).circles();
    circles.iter_mut().for_each(|circle| circle.sort());
    assert_eq!(circles, [["a", "b"]]);
}
