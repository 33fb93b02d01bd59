//! The values of a form, on their way in and on their way back to the page.

use std::{cell::Cell, fmt::Display};

use jiff::Timestamp;
use url::form_urlencoded;

use crate::error::Error;

#[derive(Clone, Debug, Default)]
pub(crate) struct Form {
    pub pairs: Vec<(String, String)>,
    problem: Option<Problem>,
    /// What a signed-in person's forms carry against forgery.
    pub token: String,
}

#[derive(Clone, Debug)]
struct Problem {
    field: String,
    /// To stand beside the field, and to stand alone.
    beside: String,
    alone: String,
    is_shown: Cell<bool>,
}

impl Form {
    pub fn parse(text: &[u8]) -> Self {
        Self { pairs: form_urlencoded::parse(text).into_owned().collect(), ..Self::default() }
    }

    /// As it was typed; empty if it was not sent.
    pub fn raw(&self, name: &str) -> &str {
        self.pairs.iter().find(|(key, _)| key == name).map_or("", |(_, value)| value)
    }

    pub fn get(&self, name: &str) -> &str {
        self.raw(name).trim()
    }

    pub fn given(&self, name: &str) -> Option<&str> {
        Some(self.get(name)).filter(|value| !value.is_empty())
    }

    pub fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.pairs.iter().filter(move |(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// What is between the commas.
    pub fn items(&self, name: &str) -> impl Iterator<Item = &str> {
        self.get(name).split(',').map(str::trim).filter(|item| !item.is_empty())
    }

    pub fn has(&self, name: &str) -> bool {
        self.all(name).next().is_some()
    }

    pub fn number(&self, name: &str) -> Result<Option<u64>, Error> {
        let parse = |text: &str| text.parse().map_err(|_| Error::invalid(name, "must be a whole number"));
        self.given(name).map(parse).transpose()
    }

    pub fn set(&mut self, name: impl Display, value: impl Display) {
        let name = name.to_string();
        self.pairs.retain(|(key, _)| *key != name);
        self.pairs.push((name, value.to_string()));
    }

    /// Fills in a field that was not sent.
    pub fn preset(&mut self, name: &str, value: impl Display) {
        if !self.has(name) {
            self.set(name, value);
        }
    }

    /// For a form that is answered with a secret, and so is sent again by a reload: notes the newest
    /// thing that its page lists.
    pub fn note_newest(&mut self, times: impl Iterator<Item = Timestamp>) {
        self.set("newest", times.max().unwrap_or_default());
    }

    /// Whether a thing with this time came after all that the form's page listed.
    pub fn has_not_seen(&self, time: Timestamp) -> bool {
        self.get("newest").parse().is_ok_and(|newest: Timestamp| newest < time)
    }

    /// `?` and those of these fields that are filled in, or nothing.
    pub fn query(&self, names: &[&str]) -> String {
        query(names.iter().filter_map(|name| Some((*name, self.given(name)?))))
    }

    /// A browser sends every field of a form, so one that was not sent has no place to show its problem.
    pub fn blame(&mut self, error: &Error) {
        let (mut field, mut beside) = blame(error);
        // The items of a list such as the tags are typed into one field.
        if let Some((list, _)) = field.split_once('[').filter(|(list, _)| self.has(list)) {
            (field, beside) = (list, beside.replacen("This ", "Each ", 1));
        }
        let field = if self.has(field) { field.to_owned() } else { String::new() };
        self.problem = Some(Problem { field, beside, alone: error.to_string(), is_shown: Cell::new(false) });
    }

    /// For the page to show there.
    pub fn problem_at(&self, name: &str) -> Option<&str> {
        let problem = self.problem.as_ref().filter(|problem| problem.field == name)?;
        problem.is_shown.set(true);
        Some(&problem.beside)
    }

    /// What no field has shown once the content is drawn, so that no refusal is silent.
    pub fn unshown_problem(&self) -> Option<&str> {
        self.problem.as_ref().filter(|problem| !problem.is_shown.get()).map(|problem| &*problem.alone)
    }

    pub fn has_problem(&self) -> bool {
        self.problem.is_some()
    }

    /// Whether a folded part of the form, whose fields' names start like these, has something to see.
    pub fn uses(&self, starts: &[&str]) -> bool {
        let filled = self.pairs.iter().filter(|(_, value)| !value.is_empty()).map(|(name, _)| name);
        let mut names = filled.chain(self.problem.as_ref().map(|problem| &problem.field));
        names.any(|name| starts.iter().any(|start| name.starts_with(start)))
    }
}

pub(crate) fn query<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
    if query.is_empty() { query } else { format!("?{query}") }
}

/// The field that an error is about, or `""`, and a sentence to put beside it.
pub(crate) fn blame(error: &Error) -> (&str, String) {
    let (field, reason) = match error {
        Error::Invalid { field, reason } => (field.as_str(), reason),
        Error::Taken { field, reason } => (*field, reason),
        _ => return ("", error.to_string()),
    };
    let first_word = reason.split(' ').next().unwrap_or("");
    let mut sentence = match first_word {
        "must" | "is" | "has" | "cannot" | "can" | "needs" | "leads" => format!("This {reason}"),
        // Not a host or a code, whose case matters.
        _ if first_word.bytes().all(|byte| byte.is_ascii_lowercase()) => super::text::capitalized(reason),
        _ => reason.clone(),
    };
    if sentence.ends_with(|last: char| last.is_alphanumeric()) && !sentence.contains("://") {
        sentence.push('.');
    }
    (field, sentence)
}
