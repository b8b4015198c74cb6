//! Both sides of the extender's protocol: what `serve` answers, the scheduler can read.

#![no_main]

use kubetrial::parsers::{answer_as_if_all_pass, extender_reply};

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    extender_reply(body);
    if let Some([filtered, prioritized]) = answer_as_if_all_pass(body) {
        let [by_name, as_objects, ..] = extender_reply(&filtered);
        assert!(by_name && as_objects);
        assert!(extender_reply(&prioritized)[2]);
    }
});
