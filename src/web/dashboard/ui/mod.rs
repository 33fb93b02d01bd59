//! The parts that every dashboard page is built from.

pub(crate) mod field;
pub(crate) mod form;
pub(crate) mod shell;
pub(crate) mod text;
