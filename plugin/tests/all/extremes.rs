//! Every numeric property, at its extremes and in the gaps of its range, gives results that are numbers.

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
fn sweep(before: &str, element: &str, variants: &[&str], metas: &[&str]) {
    support::init();
    let made = gst::ElementFactory::make(element).build().unwrap();
    let properties = made.list_properties();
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
                let elements = format!("{before} {element} {variant} {name}={value}");
                play(&elements, metas);
            }
        }
    }
}

/// It must give frames, with one of `metas` if there are any. Gives the warnings.
fn play(elements: &str, metas: &[&str]) -> String {
    let line = format!("{SOURCE} ! {elements} ! appsink name=sink sync=false");
    let pipeline: gst::Pipeline = gst::parse::launch(&line).unwrap().downcast().unwrap();
    let sink: gst_app::AppSink = pipeline.by_name("sink").and_downcast().unwrap();
    sink.set_wait_on_eos(false);
    let _ = pipeline.set_state(gst::State::Playing);
    let (bus, mut warnings) = (pipeline.bus().unwrap(), String::new());
    loop {
        let message = bus.timed_pop(gst::ClockTime::from_seconds(300));
        match message.expect(elements).view() {
            gst::MessageView::Eos(_) => break,
            gst::MessageView::Error(error) => panic!("{elements}: {}", error.error()),
            gst::MessageView::Warning(warning) => warnings += warning.error().message(),
            _ => {}
        }
    }
    let mut has_result = false;
    while let Some(sample) = sink.try_pull_sample(gst::ClockTime::ZERO) {
        let buffer = sample.buffer_owned().unwrap();
        has_result |= metas.is_empty() || metas.iter().any(|name| meta(&buffer, name).is_some());
        for name in ["GstOclFlowMeta", "GstOclDisparityMeta", "GstOclPointsMeta"] {
            let found = meta(&buffer, name).filter(|fields| fields.get("count") != Ok(0));
            let found = found.map_or(Vec::new(), |fields| values::<f32>(&fields, "data"));
            let may_be_unknown = name == "GstOclDisparityMeta";
            let is_valid = |value: &f32| value.is_finite() || may_be_unknown && *value > 0.0;
            assert!(found.iter().all(is_valid), "{elements}");
        }
    }
    pipeline.set_state(gst::State::Null).unwrap();
    assert!(has_result, "{elements} gives no result");
    warnings
}

#[test]
fn a_value_in_a_gap_becomes_a_usable_one_and_is_said() {
    support::init();
    for (element, given, used) in [
        ("oclflow", "grid=3", "4"),
        ("oclflow", "tau=0", "-1"),
        ("oclflow", "theta=0.0001", "0.001"),
        ("oclflow algorithm=bm", "search-window=20", "21"),
        ("oclflow algorithm=bm", "block-window=2", "3"),
        ("oclflow algorithm=lk", "window=8", "9"),
        ("oclflow algorithm=lk", "iterations=101", "100"),
        ("oclstereo layout=side-by-side", "disparities=0", "-1"),
    ] {
        let warnings = play(&format!("{element} {given}"), &[]);
        let expected = format!("{given} cannot be used, so it is {used}");
        assert!(warnings.contains(&expected), "{warnings}");
    }
}

#[test]
fn of_oclflow() {
    let algorithms = [
        "algorithm=dis",
        "algorithm=tvl1",
        "algorithm=lk",
        "algorithm=bm",
    ];
    sweep(
        "",
        "oclflow",
        &algorithms,
        &["GstOclFlowMeta", "GstOclPointsMeta"],
    );
}

#[test]
fn of_oclstereo() {
    let variants = [
        "layout=side-by-side temporal=true",
        "layout=side-by-side algorithm=csbp",
        "layout=side-by-side algorithm=csbp cost=absolute",
    ];
    sweep("", "oclstereo", &variants, &["GstOclDisparityMeta"]);
}

#[test]
fn of_the_other_elements() {
    sweep(
        "oclflow quality=fast !",
        "oclmotion",
        &[""],
        &["GstOclTracksMeta"],
    );
    let model = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&model, support::onnx::dark_figure_model()).unwrap();
    let model = format!("model={}", model.path().display());
    sweep("", "ocldetect", &[&model], &["GstOclDetectionsMeta"]);
    sweep("", "oclinterpolate", &["quality=fast"], &[]);
    sweep(
        "oclstereo layout=side-by-side !",
        "oclvisualize",
        &[""],
        &[],
    );
}
