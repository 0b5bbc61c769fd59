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
/// the names of algorithms is tried only with those. Most settings must be taken, in each variant,
/// and each that is must give frames, with one of `metas` if there are any.
fn sweep(before: &str, element: &str, variants: &[&str], metas: &[&str]) {
    support::init();
    let made = gst::ElementFactory::make(element).build().unwrap();
    let (properties, mut outcomes) = (made.list_properties(), Vec::new());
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
                outcomes.push((variant, is_taken(&elements, metas)));
            }
        }
    }
    for variant in variants {
        let count = |is_taken| {
            outcomes
                .iter()
                .filter(|it| **it == (variant, is_taken))
                .count()
        };
        assert!(
            count(true) > count(false),
            "{element} {variant} refuses too much"
        );
    }
}

fn is_taken(elements: &str, metas: &[&str]) -> bool {
    let line = format!("{SOURCE} ! {elements} ! appsink name=sink sync=false");
    let pipeline: gst::Pipeline = gst::parse::launch(&line).unwrap().downcast().unwrap();
    let sink: gst_app::AppSink = pipeline.by_name("sink").and_downcast().unwrap();
    sink.set_wait_on_eos(false);
    let _ = pipeline.set_state(gst::State::Playing);
    let ends = [gst::MessageType::Eos, gst::MessageType::Error];
    let end =
        (pipeline.bus().unwrap()).timed_pop_filtered(gst::ClockTime::from_seconds(300), &ends);
    let end = end.expect(elements);
    if let gst::MessageView::Error(error) = end.view() {
        let error = error.error();
        assert!(
            error.matches(gst::ResourceError::Settings),
            "{elements}: {error}"
        );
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
    let is_taken = end.type_() == gst::MessageType::Eos;
    assert!(has_result || !is_taken, "{elements} gives no result");
    is_taken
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
