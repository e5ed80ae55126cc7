//! How `masthand ask` reads a question: which calls its words support, and which of their statements answer it.

mod amounts;
pub mod choice;
mod conditions;
pub mod grounding;
mod lexicon;
mod names;
pub mod question;
#[cfg(test)]
mod tests;
