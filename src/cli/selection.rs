//! `--type` and `--when`.

use umbilical::config::unknown_type_warning;
use umbilical::filter::{Filter, TypePattern, When};

use super::exit::Failure;

#[derive(clap::Args)]
pub struct Selection {
    /// Keep this type, or this namespace (`tool.*`). Repeat it, or use commas, for several
    #[arg(short, long = "type", value_name = "TYPE", value_delimiter = ',')]
    types: Vec<TypePattern>,

    /// Keep events for which this JavaScript expression over `event` is true
    #[arg(short, long, value_name = "EXPR", allow_hyphen_values = true)]
    when: Option<String>,
}

impl Selection {
    pub fn compile(self) -> Result<Filter, Failure> {
        let when = self.when.as_deref().map(When::compile).transpose();
        let when = when.map_err(|error| Failure::Message(format!("--when: {error}")))?;
        for warning in self.types.iter().filter_map(unknown_type_warning) {
            tracing::warn!("--type: {warning}");
        }
        Ok(Filter::new(self.types, when))
    }
}
