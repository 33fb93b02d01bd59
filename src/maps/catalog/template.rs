//! Text with `{column}` in it.

use std::fmt;

use serde::Deserialize;

use super::database::Values;

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Template {
    pub start: String,
    /// Each column, and the text after it.
    parts: Vec<(String, String)>,
}

impl TryFrom<String> for Template {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let broken = || format!("{text:?} must have each column between braces, as in /p/{{id}}");
        let mut pieces = text.split('{');
        let start = pieces.next().filter(|start| !start.contains('}')).ok_or_else(broken)?.to_owned();
        let part = |piece: &str| match piece.split_once('}') {
            Some((column, after)) if !column.trim().is_empty() && !after.contains('}') => {
                Ok((column.trim().to_owned(), after.to_owned()))
            }
            _ => Err(broken()),
        };
        Ok(Self { start, parts: pieces.map(part).collect::<Result<_, _>>()? })
    }
}

impl Template {
    pub fn columns(&self) -> impl Iterator<Item = &str> {
        self.parts.iter().map(|(column, _)| column.as_str())
    }

    pub fn may_give(&self, text: &str) -> bool {
        text.starts_with(&self.start)
    }

    pub fn text(&self, values: &Values) -> Result<String, String> {
        self.fill(values, |_, value| value.to_owned())
    }

    /// A value stays in its part of the URL. Its slashes stay, for keys such as `men/shoes`.
    pub fn url(&self, values: &Values) -> Result<String, String> {
        self.fill(values, |before, value| {
            let value = value.replace('?', "%3F").replace('#', "%23");
            if before.contains('?') { value.replace('&', "%26").replace('+', "%2B") } else { value }
        })
    }

    fn fill(&self, values: &Values, write: impl Fn(&str, &str) -> String) -> Result<String, String> {
        let mut text = self.start.clone();
        for (column, after) in &self.parts {
            let value = write(&text, values.get(column)?);
            text.extend([&value, after].map(String::as_str));
        }
        Ok(text)
    }
}

impl fmt::Display for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.start)?;
        self.parts.iter().try_for_each(|(column, after)| write!(f, "{{{column}}}{after}"))
    }
}
