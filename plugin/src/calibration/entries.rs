//! A calibration file as named lists of values, whether it is YAML, XML or lines of text.

use std::fs::File;
use std::io::Read;

use yaml_rust2::parser::{Event, Parser};

const MAX_FILE_BYTES: usize = 1 << 20;
/// A line of so many numbers with no name and no commas is a KITTI projection.
const MIN_BARE_NUMBERS: usize = 9;

pub(super) struct Entries(Vec<(String, Vec<String>)>);

impl Entries {
    /// One set of entries, or one for each camera of a file that repeats its names.
    pub fn read(path: &str) -> Result<Vec<Self>, String> {
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
            .map_err(|error| format!("cannot be read: {error}"))?;
        if bytes.len() > MAX_FILE_BYTES {
            return Err("is larger than 1 MiB, so it is not a calibration file".into());
        }
        Self::parse(&String::from_utf8_lossy(&bytes))
    }

    pub fn parse(text: &str) -> Result<Vec<Self>, String> {
        if text.contains('\0') {
            return Err("is not UTF-8 text: save it as that".into());
        }
        let text = text.trim_start_matches('\u{feff}');
        if text.trim_start().starts_with('<') {
            return Ok(vec![Self::from_xml(text.trim_start())?]);
        }
        let cameras = Self::from_ost(text);
        if !cameras.is_empty() {
            return Ok(cameras);
        }
        let lines = Self::from_lines(text);
        let is_text_format = |(name, values): &(String, Vec<String>)| match name.as_str() {
            // Kalibr's YAML has these names too, with more names under them.
            "cam0" | "cam1" => values.first().is_some_and(|it| it.parse::<f64>().is_ok()),
            name => {
                matches!(name, "doffs" | "p0" | "p3" | "stereo/baseline")
                    || name.starts_with("left_cam_")
                    || name.starts_with("p_rect_")
            }
        };
        match lines.0.iter().any(is_text_format) {
            true => Ok(vec![lines]),
            false => Ok(vec![Self::from_yaml(text)?]),
        }
    }

    /// OpenCV's: each element under the root, with its words; of a matrix, only its `data`.
    fn from_xml(text: &str) -> Result<Self, String> {
        let document = roxmltree::Document::parse(text);
        let document = document.map_err(|error| format!("is not valid XML: {error}"))?;
        let entry = |element: roxmltree::Node| {
            let data = element.children().find(|it| it.has_tag_name("data"));
            let texts = data.unwrap_or(element).descendants();
            let texts = texts.filter(roxmltree::Node::is_text);
            let words = texts.flat_map(|it| it.text().unwrap_or_default().split_whitespace());
            let words = words.map(|word| word.trim_matches('"').to_owned());
            (element.tag_name().name().to_lowercase(), words.collect())
        };
        let elements = document.root_element().children();
        Ok(Self(
            elements.filter(|it| it.is_element()).map(entry).collect(),
        ))
    }

    /// The `ost.txt` of ROS's calibrator, with the names of its YAML files. Each camera begins at
    /// `[image]`, and each name has its numbers in the lines below it.
    fn from_ost(text: &str) -> Vec<Self> {
        let mut cameras = Vec::<(bool, Self)>::new();
        for line in text.to_lowercase().split(['\r', '\n']) {
            let words = Vec::from_iter(line.split('#').take(1).flat_map(str::split_whitespace));
            if words == ["[image]"] {
                cameras.push((false, Self(Vec::new())));
            }
            let Some((is_right, Self(entries))) = cameras.last_mut() else {
                continue;
            };
            let name = match words[..] {
                ["width"] => "image_width",
                ["height"] => "image_height",
                ["camera", "matrix"] => "camera_matrix",
                ["distortion"] => "distortion_coefficients",
                ["rectification"] => "rectification_matrix",
                ["projection"] => "projection_matrix",
                [section, ..] if section.starts_with('[') => {
                    *is_right |= section.ends_with("right]");
                    "section"
                }
                _ => {
                    let values = entries.last_mut().into_iter().map(|entry| &mut entry.1);
                    values.for_each(|values| values.extend(words.iter().map(|&it| it.into())));
                    continue;
                }
            };
            entries.push((name.into(), Vec::new()));
        }
        cameras.sort_by_key(|(is_right, _)| *is_right);
        let with_model = |(_, mut camera): (bool, Self)| {
            // The calibrator writes four only for a fisheye lens.
            if let Ok(Some([_, _, _, _])) = camera.words("distortion_coefficients") {
                (camera.0).push(("distortion_model".into(), vec!["equidistant".into()]));
            }
            camera
        };
        cameras.into_iter().map(with_model).collect()
    }

    /// `name: values`, `name=[values]`, or values alone, which are named P0, P1 and so on.
    /// Under `[section]`, as in ZED's files, a name becomes `section/name`.
    fn from_lines(text: &str) -> Self {
        let (mut unnamed, mut section) = (0.., String::new());
        let entry = |line: &str| {
            let line = line.split('#').next()?;
            if let Some(name) = line
                .trim()
                .strip_prefix('[')
                .and_then(|it| it.strip_suffix(']'))
                && name.trim().starts_with(char::is_alphabetic)
            {
                section = format!("{:.40}/", name.trim().to_lowercase());
                return None;
            }
            let (name, values) = match line.split_once([':', '=']) {
                Some((name, values)) => (section.clone() + &name.trim().to_lowercase(), values),
                None => {
                    let numbers = line.split_whitespace().flat_map(str::parse::<f64>);
                    (numbers.count() >= MIN_BARE_NUMBERS).then_some(())?;
                    (format!("p{}", unnamed.next()?), line)
                }
            };
            let values = values.split(|c: char| c.is_whitespace() || "[];".contains(c));
            let values = values.map(|value| value.trim_end_matches(','));
            let values = values.filter(|value| !value.is_empty());
            Some((name, values.map(str::to_owned).collect()))
        };
        Self(text.split(['\r', '\n']).filter_map(entry).collect())
    }

    /// Each top-level name, with the scalars under it; of a matrix, only its `data`. The names
    /// under Kalibr's two cameras become `cam0/name`. Events are read one by one, so neither deep
    /// nesting nor aliases can exhaust the stack or the memory.
    fn from_yaml(text: &str) -> Result<Self, String> {
        enum Within {
            List,
            /// With the key whose value is being read.
            Map(Option<String>),
        }
        let is_kalibr_camera = |name: &str| matches!(name, "cam0" | "cam1");
        // OpenCV's own spelling of the directive is not YAML.
        let text = text.replace("%YAML", "#YAML");
        let mut parser = Parser::new_from_str(&text);
        let (mut entries, mut path) = (Vec::<(String, Vec<String>)>::new(), Vec::new());
        loop {
            let next = parser.next_token();
            let (event, _) = next.map_err(|error| format!("is not valid YAML: {error}"))?;
            match (event, &mut path[..]) {
                (Event::StreamEnd, _) => return Ok(Self(entries)),
                (Event::MappingStart(..), _) => path.push(Within::Map(None)),
                (Event::SequenceStart(..), _) => path.push(Within::List),
                (Event::Scalar(key, ..), [outer @ .., Within::Map(slot @ None)]) => {
                    let key = slot.insert(key.to_lowercase());
                    match outer {
                        [] => entries.push((key.clone(), Vec::new())),
                        [Within::Map(Some(camera))] if is_kalibr_camera(camera) => {
                            entries.push((format!("{camera}/{key}"), Vec::new()));
                        }
                        _ => {}
                    }
                }
                (
                    event @ (Event::Scalar(..)
                    | Event::Alias(_)
                    | Event::MappingEnd
                    | Event::SequenceEnd),
                    _,
                ) => {
                    let wanted = match &path[..] {
                        [Within::Map(Some(name)), ..] if is_kalibr_camera(name) => true,
                        [_, Within::Map(Some(key)), ..] => key == "data",
                        [Within::Map(_), ..] => true,
                        _ => false,
                    };
                    match (event, entries.last_mut().filter(|_| wanted)) {
                        (Event::Scalar(value, ..), Some((_, values))) => values.push(value),
                        (Event::Alias(_), Some((_, values))) => values.push("*alias".into()),
                        (Event::MappingEnd | Event::SequenceEnd, _) => drop(path.pop()),
                        _ => {}
                    }
                    if let Some(Within::Map(key)) = path.last_mut() {
                        *key = None;
                    }
                }
                _ => {}
            }
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|(key, _)| key.eq_ignore_ascii_case(name))
    }

    /// The values of `name`, in any case.
    pub fn words(&self, name: &str) -> Result<Option<&[String]>, String> {
        let named = self.0.iter().filter(|e| e.0.eq_ignore_ascii_case(name));
        let mut found = named.map(|(_, values)| &values[..]);
        let first = found.next();
        if found.any(|values| Some(values) != first) {
            return Err(format!("{name} is given twice: keep one"));
        }
        Ok(first)
    }
}
