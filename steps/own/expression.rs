//! Cucumber Expressions, as the patterns of user-defined steps.

use cucumber_expressions::SingleExpression;

pub struct Expression {
    /// The regular expression, without anchors.
    pub regex: String,
    /// Whether each parameter is a `{string}`.
    is_quoted: Vec<bool>,
}

impl Expression {
    pub fn parse(text: &str) -> Result<Self, String> {
        let problem =
            |error: &dyn std::fmt::Display| format!("`{text}` is no Cucumber Expression: {error}");
        let anchored =
            cucumber_expressions::Expression::regex(text).map_err(|error| problem(&error))?;
        let parts =
            cucumber_expressions::Expression::parse(text).map_err(|error| problem(&error))?;
        let is_quoted = parts.iter().filter_map(|part| match part {
            SingleExpression::Parameter(parameter) => Some(*parameter.input == "string"),
            _ => None,
        });
        let regex = &anchored.as_str()["^".len()..anchored.as_str().len() - "$".len()];
        Ok(Self { regex: regex.to_owned(), is_quoted: is_quoted.collect() })
    }

    /// The value of each parameter, given the text of each group that has matched.
    pub fn values<'a>(&self, matched: impl Iterator<Item = &'a str>) -> Vec<String> {
        let value = |(text, is_quoted): (&str, &bool)| match is_quoted {
            true => text.replace("\\\"", "\"").replace("\\'", "'"),
            false => text.to_owned(),
        };
        matched.zip(&self.is_quoted).map(value).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_parameter_has_one_value() {
        let expression =
            Expression::parse("{int} pod(s) of/in {string} or {string} cost {float} {}").unwrap();
        let regex = regex::Regex::new(&format!("^{}$", expression.regex)).unwrap();
        let captures = regex.captures(r#"-2 pods in 'a b' or "say \"x\"" cost 1.5 a\"b"#).unwrap();
        let matched = captures.iter().skip(1).flatten().map(|group| group.as_str());
        assert_eq!(expression.values(matched), ["-2", "a b", "say \"x\"", "1.5", r#"a\"b"#]);
        assert!(Expression::parse("{colour} pods").err().unwrap().contains("colour"));
    }
}
