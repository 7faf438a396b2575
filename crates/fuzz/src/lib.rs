//! The fuzz targets, by name. `seeds` has a folder for each, with inputs to begin from and those that once broke it.

pub type Target = fn(&[u8]);

pub const TARGETS: [(&str, Target); 13] = [
    ("calendar", murre_services::fuzz::calendar),
    ("chat", murre_channels::fuzz::chat),
    ("config", murre_connectors::fuzz::config),
    ("contacts", murre_services::fuzz::contacts),
    ("definitions", murre_connectors::fuzz::definitions),
    ("framing", murre_channels::fuzz::framing),
    ("html", murre_services::fuzz::html),
    ("mail", murre_channels::fuzz::mail),
    ("payments", murre_server::fuzz::payments),
    ("proxy", murre_sandbox::fuzz::proxy),
    ("replies", murre_engines::fuzz::replies),
    ("times", murre_base::fuzz::times),
    ("xmpp", murre_channels::fuzz::xmpp),
];

#[test]
fn no_seed_and_no_earlier_finding_breaks_its_parser() {
    for (name, target) in TARGETS {
        let folder = std::fs::read_dir(format!("{}/seeds/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap();
        let fed = folder.map(|seed| target(&std::fs::read(seed.unwrap().path()).unwrap())).count();
        assert!(fed > 0, "{name} has no seed");
    }
}
