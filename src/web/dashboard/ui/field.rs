//! A form's fields as they are drawn: each with its label, its value and its problem.

use std::fmt::Display;

use askama::{Template, filters::HtmlSafe};

use super::form::Form;

#[derive(Template)]
#[template(path = "dashboard/ui/field.html")]
pub(crate) struct Field<'a> {
    form: &'a Form,
    name: String,
    label: String,
    /// An input's type, or `select`, `textarea` or `address`.
    kind: &'static str,
    hint: String,
    placeholder: String,
    autocomplete: &'static str,
    is_required: bool,
    is_first: bool,
    /// Values and their labels.
    choices: &'a [(String, String)],
    /// The id of a `datalist`.
    suggestions: &'static str,
}

impl HtmlSafe for Field<'_> {}

#[derive(Template)]
#[template(source = r#"<input type="hidden" name="{{ name }}" value="{{ value }}">"#, ext = "html")]
pub(crate) struct Hidden<'a> {
    name: &'a str,
    value: &'a str,
}

impl HtmlSafe for Hidden<'_> {}

impl Form {
    pub fn field(&self, kind: &'static str, name: impl Display, label: impl Display) -> Field<'_> {
        Field {
            form: self,
            name: name.to_string(),
            label: label.to_string(),
            kind,
            hint: String::new(),
            placeholder: String::new(),
            autocomplete: "off",
            is_required: false,
            is_first: false,
            choices: &[],
            suggestions: "",
        }
    }

    pub fn select<'a>(
        &'a self,
        name: impl Display,
        label: impl Display,
        choices: &'a [(String, String)],
    ) -> Field<'a> {
        Field { choices, ..self.field("select", name, label) }
    }

    /// Passes a field on as it came.
    pub fn hidden<'a>(&'a self, name: &'a str) -> Hidden<'a> {
        Hidden { name, value: self.raw(name) }
    }

    pub fn csrf(&self) -> Hidden<'_> {
        Hidden { name: "csrf", value: &self.token }
    }
}

impl Field<'_> {
    pub fn hint(self, hint: impl Display) -> Self {
        Self { hint: hint.to_string(), ..self }
    }

    pub fn placeholder(self, placeholder: impl Display) -> Self {
        Self { placeholder: placeholder.to_string(), ..self }
    }

    pub fn autocomplete(self, autocomplete: &'static str) -> Self {
        Self { autocomplete, ..self }
    }

    pub fn suggestions(self, suggestions: &'static str) -> Self {
        Self { suggestions, ..self }
    }

    pub fn required(self) -> Self {
        Self { is_required: true, ..self }
    }

    /// It has the focus, unless a field with a problem does.
    pub fn first(self) -> Self {
        Self { is_first: true, ..self }
    }

    fn id(&self) -> String {
        self.name.replace("].", "-").replace('[', "-")
    }
}

/// For [`Form::select`].
pub(crate) fn choices<V: Display, L: Display>(
    pairs: impl IntoIterator<Item = (V, L)>,
) -> Vec<(String, String)> {
    pairs.into_iter().map(|(value, label)| (value.to_string(), label.to_string())).collect()
}
