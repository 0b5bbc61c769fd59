//! A calibration file as named lists of values, whether it is YAML or lines of text.

use std::fs::File;
use std::io::Read;

use yaml_rust2::parser::{Event, Parser};

const MAX_FILE_BYTES: usize = 1 << 20;
/// A line of so many numbers with no name and no commas is a KITTI projection.
const MIN_BARE_NUMBERS: usize = 9;

pub(super) struct Entries(Vec<(String, Vec<String>)>);

impl Entries {
    pub fn read(path: &str) -> Result<Self, String> {
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
            .map_err(|error| format!("cannot be read: {error}"))?;
        if bytes.len() > MAX_FILE_BYTES {
            return Err("is larger than 1 MiB, so it is not a calibration file".into());
        }
        Self::parse(&String::from_utf8_lossy(&bytes))
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        if text.contains('\0') {
            return Err("is not UTF-8 text: save it as that".into());
        }
        let text = text.trim_start_matches('\u{feff}');
        if text.trim_start().starts_with('<') {
            return Err("is XML: have OpenCV write it with the extension .yml".into());
        }
        let lines = Self::from_lines(text);
        let of_kitti = |name: &str| matches!(name, "p0" | "p3") || name.starts_with("p_rect_");
        let of_middlebury = |name: &str| matches!(name, "cam0" | "cam1" | "doffs");
        let mut names = lines.0.iter().map(|(name, _)| name);
        if names.any(|name| of_kitti(name) || of_middlebury(name)) {
            return Ok(lines);
        }
        Self::from_yaml(text)
    }

    /// `name: values`, `name=[values]`, or values alone, which are named P0, P1 and so on.
    fn from_lines(text: &str) -> Self {
        let mut unnamed = 0..;
        let entry = |line: &str| {
            let line = line.split('#').next()?;
            let (name, values) = match line.split_once([':', '=']) {
                Some((name, values)) => (name.trim().to_lowercase(), values),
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

    /// Each top-level name, with the scalars under it; of a matrix, only its `data`. Events are
    /// read one by one, so neither deep nesting nor aliases can exhaust the stack or the memory.
    fn from_yaml(text: &str) -> Result<Self, String> {
        enum Within {
            List,
            /// With the key whose value is being read.
            Map(Option<String>),
        }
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
                    if outer.is_empty() {
                        entries.push((key.clone(), Vec::new()));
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
