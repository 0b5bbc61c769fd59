//! Every numeric property at its extremes gives results that are numbers, or a refusal of the setting.

use gst::glib;
use gst::prelude::*;

use crate::support::{self, meta, values};

const SOURCE: &str = "videotestsrc num-buffers=3 pattern=smpte horizontal-speed=1 \
    ! video/x-raw,format=GRAY8,width=64,height=32,framerate=25/1";

/// The least and the greatest value, and the least that is not the -1 of "by quality".
fn extremes(property: &glib::ParamSpec) -> Vec<String> {
    macro_rules! of_kinds {
        ($($kind:ident),*) => {$(
            if let Some(number) = property.downcast_ref::<glib::$kind>() {
                let (least, most) = (number.minimum(), number.maximum());
                let lowest = match least as i64 {
                    -1 if most as i64 > 1 => vec!["0".into(), "1".into()],
                    -1 => vec!["0".into()],
                    _ => vec![least.to_string()],
                };
                return [lowest, vec![most.to_string()]].concat();
            }
        )*};
    }
    of_kinds!(ParamSpecInt, ParamSpecUInt, ParamSpecInt64, ParamSpecUInt64);
    of_kinds!(ParamSpecFloat, ParamSpecDouble);
    Vec::new()
}

/// Tries each property of `element` in each of `variants`. A property whose description begins with
/// the names of algorithms is tried only with those.
fn sweep(before: &str, element: &str, variants: &[&str]) {
    support::init();
    let made = gst::ElementFactory::make(element).build().unwrap();
    let (properties, mut tried) = (made.list_properties(), 0);
    for property in properties
        .iter()
        .filter(|it| it.owner_type() == made.type_())
    {
        let named = property.blurb().and_then(|blurb| blurb.split_once(':'));
        let named = Vec::from_iter(named.unwrap_or_default().0.split(", "));
        let is_named = |variant: &&&str| variant.split([' ', '=']).any(|it| named.contains(&it));
        let any_is_named = variants.iter().any(|variant| is_named(&variant));
        for variant in variants.iter().filter(|it| !any_is_named || is_named(it)) {
            for value in extremes(property) {
                let name = property.name();
                check(&format!("{before} {element} {variant} {name}={value}"));
                tried += 1;
            }
        }
    }
    assert!(tried > 0, "{element}");
}

fn check(elements: &str) {
    let line = format!("{SOURCE} ! {elements} ! appsink name=sink sync=false");
    let pipeline: gst::Pipeline = gst::parse::launch(&line).unwrap().downcast().unwrap();
    let sink: gst_app::AppSink = pipeline.by_name("sink").and_downcast().unwrap();
    sink.set_wait_on_eos(false);
    let _ = pipeline.set_state(gst::State::Playing);
    let ends = [gst::MessageType::Eos, gst::MessageType::Error];
    let end =
        (pipeline.bus().unwrap()).timed_pop_filtered(gst::ClockTime::from_seconds(300), &ends);
    if let gst::MessageView::Error(error) = end.expect(elements).view() {
        let error = error.error();
        assert!(
            error.matches(gst::ResourceError::Settings),
            "{elements}: {error}"
        );
    }
    while let Some(sample) = sink.try_pull_sample(gst::ClockTime::ZERO) {
        let buffer = sample.buffer_owned().unwrap();
        for name in ["GstOclFlowMeta", "GstOclDisparityMeta", "GstOclPointsMeta"] {
            let found = meta(&buffer, name).filter(|fields| fields.get("count") != Ok(0));
            let found = found.map_or(Vec::new(), |fields| values::<f32>(&fields, "data"));
            let may_be_unknown = name == "GstOclDisparityMeta";
            let is_valid = |value: &f32| value.is_finite() || may_be_unknown && *value > 0.0;
            assert!(found.iter().all(is_valid), "{elements}");
        }
    }
    pipeline.set_state(gst::State::Null).unwrap();
}

#[test]
fn of_oclflow() {
    let algorithms = [
        "algorithm=dis",
        "algorithm=tvl1",
        "algorithm=lk",
        "algorithm=bm",
    ];
    sweep("", "oclflow", &algorithms);
}

#[test]
fn of_oclstereo() {
    let variants = [
        "layout=side-by-side temporal=true",
        "layout=side-by-side algorithm=csbp",
        "layout=side-by-side algorithm=csbp cost=absolute",
    ];
    sweep("", "oclstereo", &variants);
}

#[test]
fn of_the_other_elements() {
    sweep("oclflow quality=fast !", "oclmotion", &[""]);
    sweep("", "oclinterpolate", &["quality=fast"]);
    sweep("oclstereo layout=side-by-side !", "oclvisualize", &[""]);
}
