//! Renders a form's fields, each with its label, its value and its problem.

use std::fmt::Display;

use askama::{Template, filters::HtmlSafe};

use super::form::Form;

/// The value and the label of one option of a `select`.
pub type Choice = (String, String);

#[derive(Template)]
#[template(path = "dashboard/ui/field.html")]
pub struct Field<'a> {
    form: &'a Form,
    name: String,
    label: String,
    /// An input's `type`, or `select`, `textarea` or `literal`. A literal is text that a phone must not
    /// capitalize or correct, such as a URL or a code.
    kind: &'static str,
    hint: String,
    placeholder: String,
    autocomplete: &'static str,
    is_required: bool,
    has_autofocus: bool,
    choices: &'a [Choice],
    /// The id of the `datalist` that suggests values.
    suggestions: &'static str,
}

impl HtmlSafe for Field<'_> {}

#[derive(Template)]
#[template(source = r#"<input type="hidden" name="{{ name }}" value="{{ value }}">"#, ext = "html")]
pub struct Hidden<'a> {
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
            has_autofocus: false,
            choices: &[],
            suggestions: "",
        }
    }

    pub fn select<'a>(&'a self, name: impl Display, label: impl Display, choices: &'a [Choice]) -> Field<'a> {
        Field { choices, ..self.field("select", name, label) }
    }

    /// A hidden input that posts the field's current value back.
    pub fn hidden<'a>(&'a self, name: &'a str) -> Hidden<'a> {
        Hidden { name, value: self.raw(name) }
    }

    pub fn csrf(&self) -> Hidden<'_> {
        Hidden { name: "csrf", value: &self.csrf_token }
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

    /// Focuses this field when the page loads, unless the form has a problem.
    pub fn autofocus(self) -> Self {
        Self { has_autofocus: true, ..self }
    }

    /// The element's id: the field `rules[0].url` gets `rules-0-url`.
    fn id(&self) -> String {
        self.name.replace("].", "-").replace('[', "-")
    }
}

/// Builds the choices for [`Form::select`] from pairs of a value and a label.
pub fn choices<V: Display, L: Display>(pairs: impl IntoIterator<Item = (V, L)>) -> Vec<Choice> {
    pairs.into_iter().map(|(value, label)| (value.to_string(), label.to_string())).collect()
}
