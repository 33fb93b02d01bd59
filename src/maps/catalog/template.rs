//! A catalog's templates, such as `/p/{id}`, in which `{column}` stands for a value of the row.

use std::fmt;

use serde::Deserialize;

use super::database::RowValues;

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Template {
    /// The text before the first column.
    pub prefix: String,
    /// Each column's name, and the text that follows it.
    parts: Vec<(String, String)>,
}

impl TryFrom<String> for Template {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let syntax_error = || format!("{text:?} must have each column between braces, as in /p/{{id}}");
        let mut pieces = text.split('{');
        let prefix =
            pieces.next().filter(|prefix| !prefix.contains('}')).ok_or_else(syntax_error)?.to_owned();
        let parse_part = |piece: &str| match piece.split_once('}') {
            Some((column, after)) if !column.trim().is_empty() && !after.contains('}') => {
                Ok((column.trim().to_owned(), after.to_owned()))
            }
            _ => Err(syntax_error()),
        };
        Ok(Self { prefix, parts: pieces.map(parse_part).collect::<Result<_, _>>()? })
    }
}

impl Template {
    pub fn columns(&self) -> impl Iterator<Item = &str> {
        self.parts.iter().map(|(column, _)| column.as_str())
    }

    /// Whether some row might fill the template to give `text`. Only the prefix is compared.
    pub fn could_produce(&self, text: &str) -> bool {
        text.starts_with(&self.prefix)
    }

    pub fn fill_as_text(&self, values: &RowValues) -> Result<String, String> {
        self.fill(values, |_, value| value.to_owned())
    }

    /// Escapes each value so that it cannot start a query, a parameter or a fragment. Slashes are not
    /// escaped, so that a value such as `men/shoes` works.
    pub fn fill_as_url(&self, values: &RowValues) -> Result<String, String> {
        self.fill(values, |before, value| {
            let value = value.replace('?', "%3F").replace('#', "%23");
            if before.contains('?') { value.replace('&', "%26").replace('+', "%2B") } else { value }
        })
    }

    /// `escape` gets the text so far and the next value.
    fn fill(&self, values: &RowValues, escape: impl Fn(&str, &str) -> String) -> Result<String, String> {
        let mut text = self.prefix.clone();
        for (column, after) in &self.parts {
            let value = escape(&text, values.get(column)?);
            text.push_str(&value);
            text.push_str(after);
        }
        Ok(text)
    }
}

impl fmt::Display for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.prefix)?;
        self.parts.iter().try_for_each(|(column, after)| write!(f, "{{{column}}}{after}"))
    }
}
