//! What may be imported: of the crates, only those below; of others' code, only what has a permissive licence.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

/// Each crate, and what it may import besides what those import.
const MAY_IMPORT: &[(&str, &[&str])] = &[
    ("murre-base", &[]),
    ("murre-policy", &["murre-base"]),
    ("murre-oauth", &["murre-base"]),
    ("murre-documents", &["murre-base"]),
    ("murre-store", &["murre-base"]),
    ("murre-identity", &["murre-policy"]),
    ("murre-gate", &["murre-identity", "murre-store"]),
    ("murre-accounts", &["murre-gate"]),
    ("murre-billing", &["murre-gate"]),
    ("murre-agent", &["murre-documents", "murre-billing"]),
    ("murre-history", &["murre-agent"]),
    ("murre-sandbox", &["murre-policy"]),
    ("murre-connectors", &["murre-gate", "murre-oauth", "murre-sandbox"]),
    ("murre-services", &["murre-documents", "murre-gate", "murre-oauth", "murre-sandbox"]),
    ("murre-providers", &["murre-agent"]),
    ("murre-engines", &["murre-agent", "murre-sandbox"]),
    ("murre-api", &["murre-agent", "murre-connectors"]),
    (
        "murre-web",
        &[
            "murre-api",
            "murre-accounts",
            "murre-services",
            "murre-mail",
            "murre-chat",
            "murre-webhooks",
            "murre-ssh",
            "murre-sso",
            "murre-payments",
            "murre-providers",
            "murre-engines",
        ],
    ),
    ("murre-payments", &["murre-api"]),
    ("murre-testkit", &["murre-base"]),
    ("murre-bench", &["murre-testkit"]),
    ("murre-channels", &["murre-agent"]),
    ("murre-sso", &["murre-accounts", "murre-channels", "murre-oauth"]),
    ("murre-mail", &["murre-channels", "murre-services"]),
    ("murre-chat", &["murre-history", "murre-channels", "murre-services"]),
    ("murre-webhooks", &["murre-channels", "murre-services"]),
    ("murre-ssh", &["murre-channels", "murre-services"]),
    ("murre-fuzz", &["murre-payments", "murre-providers", "murre-mail", "murre-chat"]),
    ("murre-apply", &["murre-agent", "murre-connectors"]),
    ("murre", &["murre-web", "murre-apply"]),
];

fn may_import(from: &str, wanted: &str) -> bool {
    let (_, direct) = MAY_IMPORT
        .iter()
        .find(|(name, _)| *name == from)
        .unwrap_or_else(|| panic!("{from} has no place in the layers"));
    direct.iter().any(|below| *below == wanted || may_import(below, wanted))
}

#[test]
fn no_crate_imports_upward_or_sideways() {
    let output = Command::new(env!("CARGO"))
        .args(["metadata", "--no-deps", "--offline", "--format-version", "1"])
        .output()
        .unwrap();
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let packages = metadata["packages"].as_array().unwrap();
    assert_eq!(packages.len(), MAY_IMPORT.len());
    for package in packages {
        for import in package["dependencies"].as_array().unwrap().iter().filter(|import| import["path"].is_string()) {
            let from = crate::text(&package["name"]);
            let wanted = crate::text(&import["name"]);
            assert!(
                may_import(from, wanted) || (wanted == "murre-testkit" && import["kind"] == "dev"),
                "{from} imports {wanted}"
            );
        }
    }
}

#[test]
fn the_policy_names_no_database_clock_or_network() {
    fn check(folder: &Path) {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                check(&path);
                continue;
            }
            let code = fs::read_to_string(&path).unwrap();
            for impure in
                ["async ", "Conn", "Tx", "Db", "::now(", "std::env", "std::fs", "TcpStream", "reqwest", "rand::"]
            {
                assert!(!code.contains(impure), "{} has `{impure}`", path.display());
            }
        }
    }
    check(Path::new("crates/policy/src"));
}

#[test]
fn every_dependency_of_the_binary_has_a_permissive_licence() {
    let permissive = "0BSD Apache-2.0 BSD-2-Clause BSD-3-Clause CC0-1.0 ISC MIT MIT-0 \
        Unicode-3.0 Unicode-DFS-2016 Unlicense Zlib";
    let words = ["tree", "--frozen", "--edges", "normal", "--prefix", "none", "--format", "{l}\t{p}"];
    let tree = String::from_utf8(Command::new(env!("CARGO")).args(words).output().unwrap().stdout).unwrap();
    let has_one =
        |choice: &str| choice.split([' ', '/', '(', ')']).any(|it| permissive.split(' ').any(|one| one == it));
    let others: Vec<_> =
        tree.lines().filter(|line| !line.split('\t').next().unwrap().split(" AND ").all(has_one)).collect();
    assert!(tree.lines().count() > 100 && others.is_empty(), "{others:#?}");
}
