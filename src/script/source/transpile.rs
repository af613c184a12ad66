//! From TypeScript to JavaScript, with a way back for places.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::Path;
use std::thread;

use oxc_allocator::Allocator;
use oxc_codegen::{Codegen, CodegenOptions, CommentOptions};
use oxc_diagnostics::Diagnostics;
use oxc_parser::Parser;
use oxc_semantic::SemanticBuilder;
use oxc_span::SourceType;
use oxc_transformer::{TransformOptions, Transformer};

use super::reads::{self, Reads};

const STACK_BYTES: std::ops::RangeInclusive<usize> = (8 << 20)..=(1 << 30);

/// A line and a column, both from 0.
type Place = (u32, u32);

pub(in crate::script) struct Module {
    /// Its path from the agent's folder.
    pub name: String,
    pub code: String,
    /// By exported function, where it is known.
    pub reads: BTreeMap<String, Reads>,
    source_hash: u64,
    /// Places in `code`, in order, and where each was written.
    places: Vec<(Place, Place)>,
}

impl Module {
    pub fn is_made_from(&self, source: &str) -> bool {
        self.source_hash == hash(source)
    }

    /// Takes and gives a line and a column from 1.
    pub fn written_place(&self, line: u32, column: u32) -> Option<(u32, u32)> {
        let place = (line.saturating_sub(1), column.saturating_sub(1));
        let line_start = self.places.partition_point(|(made, _)| made.0 < place.0);
        let after = self.places.partition_point(|(made, _)| *made <= place);
        let (_, (line, column)) = self.places.get(after.saturating_sub(1).max(line_start))?;
        Some((line + 1, column + 1))
    }
}

/// An error reads `name:line:column: cause`.
pub(in crate::script) fn transpile(name: &str, source: &str) -> Result<Module, String> {
    let stack = stack_for(source);
    let thread = thread::Builder::new().stack_size(stack);
    thread::scope(|scope| {
        let work = thread.spawn_scoped(scope, || strip_types(name, source));
        let work = work.map_err(|error| {
            format!(
                "{name} cannot be compiled: the system refused a stack of {} MiB: {error}",
                stack >> 20
            )
        })?;
        work.join().unwrap_or_else(|_| Err(format!("{name} cannot be compiled")))
    })
}

/// The parser recurses without a limit, so this is enough for every token to open a level. Stack
/// that is not used costs only addresses.
fn stack_for(source: &str) -> usize {
    let is_in_word = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    let kibibytes = |(before, byte)| match byte {
        b'(' | b'[' | b'{' | b'<' => 8,
        b')' | b']' | b'}' | b',' | b';' | b'"' | b'\'' | ..=b' ' | 0x80.. => 0,
        _ if is_in_word(before) && is_in_word(byte) => 0,
        _ => 3,
    };
    let pairs = std::iter::once(b' ').chain(source.bytes()).zip(source.bytes());
    let bytes = pairs.map(kibibytes).sum::<usize>().saturating_mul(1 << 10);
    bytes.clamp(*STACK_BYTES.start(), *STACK_BYTES.end())
}

fn strip_types(name: &str, source: &str) -> Result<Module, String> {
    let refuse_errors = |diagnostics: &Diagnostics| match diagnostics.errors().next() {
        None => Ok(()),
        Some(error) => {
            let offset = error.labels.iter().map(|label| label.offset()).max().unwrap_or(0);
            let before = source.get(..offset as usize).unwrap_or(source);
            let line = before.split('\n').count();
            let column = before.rsplit('\n').next().unwrap_or_default().chars().count() + 1;
            Err(format!("{name}:{line}:{column}: {}", error.message))
        }
    };
    let allocator = Allocator::default();
    let language = if name.ends_with("ts") { SourceType::ts() } else { SourceType::mjs() };
    let parsed = Parser::new(&allocator, source, language.with_module(true)).parse();
    refuse_errors(&parsed.diagnostics)?;
    let mut program = parsed.program;
    let analysis = SemanticBuilder::new().with_check_syntax_error(true).with_enum_eval(true);
    let analysed = analysis.build(&program);
    refuse_errors(&analysed.diagnostics)?;
    let scoping = analysed.semantic.into_scoping();
    let transformer = Transformer::new(&allocator, Path::new(name), &TransformOptions::default());
    refuse_errors(&transformer.build_with_scoping(scoping, &mut program).diagnostics)?;
    let options = CodegenOptions {
        source_map_path: Some(name.into()),
        comments: CommentOptions::disabled(),
        indent_width: 0,
        ..CodegenOptions::default()
    };
    let made = Codegen::new().with_options(options).build(&program);
    let places = made.map.iter().flat_map(|map| map.get_tokens()).map(|token| {
        ((token.get_dst_line(), token.get_dst_col()), (token.get_src_line(), token.get_src_col()))
    });
    Ok(Module {
        name: name.into(),
        places: places.collect(),
        reads: reads::of_exports(&made.code),
        code: made.code,
        source_hash: hash(source),
    })
}

fn hash(source: &str) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(source)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stack_is_enough_for_each_kind_of_nesting_and_modest_for_usual_code() {
        let kinds = [("[", "]"), ("!", ""), ("new ", ""), ("a=>", ""), ("", "``"), ("`${", "}`")];
        for (open, close) in kinds {
            let source = format!("export let on = {}a{}", open.repeat(9_000), close.repeat(9_000));
            assert!(transpile("t.ts", &source).is_ok(), "{open}{close}");
        }
        let usual = include_str!("../engine/prelude.ts").repeat(20);
        assert!(stack_for(&usual) < usual.len() * 1_500, "{}", stack_for(&usual) / usual.len());
    }
}
