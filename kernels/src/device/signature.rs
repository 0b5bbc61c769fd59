//! Reads a kernel's parameters from its source. Drivers give them only for programs that were not
//! loaded from a binary, and most do not check an argument's type at all.

#[derive(Debug, PartialEq)]
pub(super) struct Parameter {
    pub name: String,
    /// The type of a value, or `*` for any pointer.
    pub kind: String,
    /// Whether a pointer is only read through.
    pub is_const: bool,
}

/// The parameters of the first `void name(...)`. Versions of one kernel must agree on them.
pub(super) fn parameters(source: &str, name: &str) -> Option<Vec<Parameter>> {
    let (_, after) = source.split_once(&format!("void {name}("))?;
    let mut list = String::new();
    for line in after.lines() {
        let code = line.split("//").next()?;
        list += code.split(')').next()?;
        list.push(' ');
        if code.contains(')') {
            break;
        }
    }
    list.split(',').map(parameter).collect()
}

fn parameter(declaration: &str) -> Option<Parameter> {
    let mut words = declaration
        .rsplit([' ', '*'])
        .filter(|word| !word.is_empty());
    let name = words.next()?.to_owned();
    let kind = if declaration.contains('*') {
        "*"
    } else {
        words.next()?
    }
    .to_owned();
    let mut qualifiers = declaration.split('*').next()?.split_whitespace();
    let is_const = qualifiers.any(|word| matches!(word, "const" | "constant"));
    Some(Parameter {
        name,
        kind,
        is_const,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_names_and_types_around_comments() {
        let source = "kernel void other(int a) {}
            kernel void blur(global const uchar *restrict source, // (0, 255)
                             const int2 size_px, float gain) {}";
        let found = parameters(source, "blur").unwrap();
        assert!(found[0].is_const && !parameter("global int *const out").unwrap().is_const);
        let found: Vec<_> = found.iter().map(|p| (&*p.name, &*p.kind)).collect();
        assert_eq!(
            found,
            [("source", "*"), ("size_px", "int2"), ("gain", "float")]
        );
        assert_eq!(parameters(source, "blu"), None);
    }
}
