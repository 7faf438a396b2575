//! Making, widening and joining rules, and the calls that only look like the one that a rule was made from.

use murre_policy::{Coverage, Effect, Facts, Miss, Origin, Pattern, Principal, RuleIndex, Source};
use serde_json::json;

use crate::calls::{coverage, roles, rule, runs, write};
use crate::generate::{self, for_each_seed};

/// An outside caller gets no rule but for what concerns themselves.
fn is_for_outsider(facts: &Facts) -> bool {
    matches!(facts.principal, Principal::Run { is_for_outsider: true, .. })
}

#[test]
fn a_rule_made_from_a_call_lets_that_call_run() {
    for_each_seed(30, |rng| {
        let facts = generate::run(rng);
        let stored = coverage(json!(Coverage::of(&facts)));
        assert_eq!(stored, Coverage::of(&facts));
        assert!(is_for_outsider(&facts) || runs(&Facts { rules: vec![rule(stored)], ..facts.clone() }), "{facts:#?}");
        !is_for_outsider(&facts) && !runs(&facts)
    });
}

#[test]
fn a_rule_made_from_a_call_covers_no_value_in_another_argument() {
    for_each_seed(30, |rng| {
        let mut facts = generate::run(rng);
        let made = Coverage::of(&facts);
        let Some(target) = facts.arguments.targets.iter_mut().find(|it| !it.is_from(Origin::Caller)) else {
            return false;
        };
        target.argument = "bcc".into();
        assert!(made.check(&facts).is_err(), "{made:?} covers {facts:#?}");
        true
    });
}

#[test]
fn a_rule_made_from_a_call_can_be_saved_again_by_the_person() {
    for_each_seed(30, |rng| {
        let made = coverage(json!(Coverage::of(&write(&generate::arguments(rng)))));
        assert!(made.check_against(&roles(), &[], Effect::Write).is_ok(), "{made:?}");
        !made.targets.is_empty()
    });
}

#[test]
fn every_offer_can_be_taken_and_widens_only_what_it_says() {
    for_each_seed(30, |rng| {
        let facts = generate::run(rng);
        let made = Coverage::of(&facts);
        let offers = Coverage::offers(&facts);
        for offer in &offers {
            let mut wider = made.clone();
            let pattern = Pattern::parse(&offer.pattern.to_string());
            assert_eq!(pattern, offer.pattern);
            assert!(wider.widen(&offer.argument, pattern, &facts).is_ok(), "{offer:?} of {facts:#?}");
            assert_eq!(wider.amounts, made.amounts);
            if offer.is_for_sources() {
                assert_eq!((&wider.targets, &wider.links), (&made.targets, &made.links));
                continue;
            }
            assert_eq!(wider.sources, made.sources);
            match offer.label.starts_with("a link") {
                true => assert_eq!(wider.targets, made.targets, "{offer:?}"),
                false => assert_eq!(wider.links, made.links, "{offer:?}"),
            }
        }
        !offers.is_empty()
    });
}

#[test]
fn a_joined_rule_covers_what_either_did() {
    for_each_seed(15, |rng| {
        let facts = generate::run(rng);
        let first = generate::near(rng, &facts);
        let second = generate::near(rng, &facts);
        let Some(joined) = first.joined(&second) else { return false };
        let was_covered = first.check(&facts).is_ok() || second.check(&facts).is_ok();
        assert!(!was_covered || joined.check(&facts).is_ok(), "{first:?} and {second:?} make {joined:?}");
        was_covered && first != second
    });
}

#[test]
fn a_joined_rule_covers_no_pairing_that_neither_did() {
    let small_call = |rng: &mut fastrand::Rng| {
        let mut facts = write(&json!({ "to": rng.u8(..2), "amount": rng.u8(1..3), "tip": rng.u8(1..3) }));
        facts.sources = Source::untrusted(generate::pick(rng, &["mail", "web"])).into();
        facts
    };
    for_each_seed(5, |rng| {
        let first = Coverage::of(&small_call(rng));
        let second = Coverage::of(&small_call(rng));
        let facts = small_call(rng);
        let is_covered = first.joined(&second).is_some_and(|joined| joined.check(&facts).is_ok());
        let was_covered = first.check(&facts).is_ok() || second.check(&facts).is_ok();
        assert!(was_covered || !is_covered, "{first:?} and {second:?} cover {facts:#?}");
        is_covered
    });
}

#[test]
fn the_persons_any_target_does_not_swallow_an_outside_callers_rule() {
    let for_sender = coverage(json!({ "targets": { "to": ["sender"] } }));
    let for_anyone = coverage(json!({ "targets": { "to": ["*"] } }));
    for joined in [for_sender.joined(&for_anyone), for_anyone.joined(&for_sender)] {
        let patterns = &joined.unwrap().targets["to"];
        assert!(patterns.contains(&Pattern::SENDER) && patterns.contains(&Pattern::ANY));
    }
}

#[test]
fn an_amount_that_is_missing_or_cannot_be_read_is_past_any_limit() {
    let limited = coverage(json!({ "targets": { "*": ["*"] }, "amounts": { "items.quantity": 5 } }));
    let order = |quantity| write(&json!({ "items": [{ "quantity": 1 }, { "sku": "A", "quantity": quantity }] }));
    assert_eq!(limited.check(&order(json!("4"))), Ok(()));
    let past = Err(Miss::Amount("items.quantity".into()));
    for quantity in json!([5, -1, "1e9", "1,000", " 9", "٩", "all", "", true, null, [], {}, [null]]).as_array().unwrap()
    {
        assert_eq!(limited.check(&order(quantity.clone())), past, "{quantity}");
    }
    assert_eq!(limited.check(&write(&json!({}))), past);
}

#[test]
fn an_empty_filter_an_operator_or_a_further_name_is_another_target() {
    let made = Coverage::of(&write(&json!({ "filter": { "id": 5 } })));
    assert_eq!(made.check(&write(&json!({ "filter": { "id": 5 }, "cc": [], "bcc": null }))), Ok(()));
    for filter in [
        json!({}),
        json!({ "id": null }),
        json!({ "id": { "$ne": 5 } }),
        json!({ "id": 5, "eve@outside.test": {} }),
        json!({ "id": 5, "eve@outside.test": [] }),
    ] {
        assert!(made.check(&write(&json!({ "filter": filter }))).is_err(), "{filter}");
    }
}

#[test]
fn a_link_cannot_ride_along_with_one_that_a_rule_covers() {
    let for_site =
        coverage(json!({ "targets": { "to": ["*@home.test"] }, "links": ["a.company.org"], "sources": ["mail"] }));
    let covers = |to: &str, body: &str| {
        let facts = Facts { sources: Source::untrusted("mail").into(), ..write(&json!({ "to": to, "body": body })) };
        for_site.check(&facts).is_ok()
    };
    assert!(covers("Sam J. Lee <sam@home.test>", "See [this](https://a.company.org/x_(1)/README.md?a=1&b=2)."));
    assert!(!covers("Sign in at outside.test <sam@home.test>", "Hello."));
    for body in [
        "[this](https://a.company.org/)https://outside.test/",
        "(https://a.company.org/)outside.test",
        "a.company.org/,www.outside.test",
        "https://a.company.org/go?to=https%3A%2F%2Foutside.test",
        "https://a.co\\mpany.org/",
        "https://a.company.org\\@outside.test/",
        "[this](//2130706433/)",
    ] {
        assert!(!covers("sam@home.test", body), "{body}");
    }
}

#[test]
fn a_mistyped_pattern_is_refused_and_the_hints_way_round_works() {
    let is_taken = |pattern: &str| {
        coverage(json!({ "targets": { "to": [pattern] } })).check_against(&roles(), &[], Effect::Write).is_ok()
    };
    for mistyped in ["*home.test", "*.home.test", "/work/notes*", "/work/../*", "git log; *"] {
        assert!(!is_taken(mistyped), "{mistyped}");
        assert!(is_taken(&format!("={mistyped}")), "{mistyped}");
    }
}

#[test]
fn the_index_finds_the_rules_that_trying_each_would() {
    for_each_seed(30, |rng| {
        let facts = generate::run(rng);
        let mut all = Vec::new();
        for _ in 0..3 {
            let other = generate::run(rng);
            all.extend([generate::near(rng, &facts), Coverage::of(&other), generate::near(rng, &other)]);
        }
        let covering: Vec<_> = (0..all.len()).filter(|place| all[*place].check(&facts).is_ok()).collect();
        assert_eq!(RuleIndex::new(all.clone()).covering(&facts).collect::<Vec<_>>(), covering, "{all:#?} {facts:#?}");
        !covering.is_empty()
    });
}
