//! CEL expressions.

use kubetrial::scheduler::Placement;
use kubetrial::testing::{cluster, node};
use serde_json::json;
use support::assert_says;

use crate::rig::*;

fn place(expression: &str) -> Placement {
    let device = json!({
        "attributes": {
            "model": {"string": "A100"}, "cores": {"int": 108}, "ecc": {"bool": true},
            "firmware": {"version": "1.10.0-rc.2+build5"}, "other.example.com/rack": {"string": "r1"},
        },
        "capacity": {"memory": {"value": "40Gi"}},
    });
    let expression = expression
        .replace("ATTRIBUTES", &format!("device.attributes['{GPUS}']"))
        .replace("MEMORY", &format!("device.capacity['{GPUS}'].memory"));
    let objects = [gpu_class(), slice("a", [device]), template("one", [selecting(&expression)])];
    schedule(&cluster().with(node("a")).with_all(objects).with(claiming("job", "one")))
        .placements
        .remove(0)
}

#[test]
fn kubernetes_variables_and_functions_are_there() {
    let truths = [
        "device.driver == 'gpu.example.com' && !device.allowMultipleAllocations",
        "ATTRIBUTES.ecc && ATTRIBUTES.cores / 4 == 27 && ATTRIBUTES.model.lowerAscii().matches('^a[0-9]+$')",
        "device.attributes['other.example.com'].rack in ['r1', 'r2']",
        "!has(device.attributes['absent.example.com'].rack) && size(device.capacity['absent.example.com']) == 0",
        "ATTRIBUTES.?colour.orValue('none') == 'none'",
        "MEMORY == quantity('40960Mi') && MEMORY.isGreaterThan(quantity('40G'))",
        "MEMORY.sub(quantity('39Gi')).add(1).asInteger() == 1073741825 && MEMORY.sign() == 1",
        "!quantity('500m').isInteger() && quantity('500m').asApproximateFloat() == 0.5 && !isQuantity('much')",
        "ATTRIBUTES.firmware == semver('1.10.0-rc.2') && ATTRIBUTES.firmware.minor() == 10",
        "ATTRIBUTES.firmware.compareTo(semver('1.10.0-rc.10')) == -1",
        "semver('v1.02', true) == semver('1.2.0') && !isSemver('v1.2') && isSemver('v1.2', true)",
        "sets.contains(ATTRIBUTES.map(key, key), ['ecc', 'cores'])",
    ];
    for truth in truths {
        let (holds, fails) = (place(truth), place(&format!("!({truth})")));
        assert_eq!(
            (holds.node.as_deref(), fails.node),
            (Some("a"), None),
            "{truth}: {}",
            holds.message
        );
        assert_eq!([holds.not_modelled, fails.not_modelled], [[""; 0]; 2], "{truth}");
    }
}

#[test]
fn an_expression_that_cannot_be_evaluated_matches_nothing_and_is_named() {
    let nested = format!("{}true{}", "(".repeat(4000), ")".repeat(4000));
    let cases = [
        ("device.driver ==", "not valid CEL"),
        (&nested, "not valid CEL"),
        (&format!("true{}", " ".repeat(20_000)), "more than 10240 bytes"),
        ("ATTRIBUTES.colour == 'red'", "colour"),
        ("ATTRIBUTES.model", "type string"),
        ("isPrime(ATTRIBUTES.cores)", "isPrime"),
        ("MEMORY.isLessThan(quantity('much'))", "not a quantity"),
        (
            "lists.range(999).all(a, lists.range(999).all(b, lists.range(999).all(c, true)))",
            "budget",
        ),
    ];
    for (expression, why) in cases {
        let placement = place(expression);
        assert_eq!((&placement.node, placement.not_modelled.len()), (&None, 1), "{why}");
        assert_says(&placement.not_modelled[0], "a device selector that cannot be evaluated");
        assert_says(&placement.message, why);
    }
}
