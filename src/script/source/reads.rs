//! Which parts of its event a lambda can ever read, so that no other part has to be built.
//!
//! Only a named member is followed, through `a.b`, destructuring and local variables. Any other
//! use of a value counts as reading all of it. So the lambda cannot tell what was left out.

use std::collections::{BTreeMap, HashSet};

use oxc_allocator::Allocator;
use oxc_ast::AstKind;
use oxc_ast::ast::{BindingPattern, Expression, FormalParameters};
use oxc_parser::{ParseOptions, Parser};
use oxc_semantic::{NodeId, Semantic, SemanticBuilder, SymbolId};
use oxc_span::{GetSpan, SourceType};

/// No payload is deeper than this.
const MAX_DEPTH: usize = crate::json::MAX_DEPTH;

#[derive(Debug, Default)]
pub(in crate::script) struct Reads {
    pub is_whole: bool,
    pub members: BTreeMap<String, Reads>,
}

/// For each exported function of a JavaScript module that can be followed, what it reads of its
/// first argument.
pub(super) fn of_exports(code: &str) -> BTreeMap<String, Reads> {
    let allocator = Allocator::default();
    let options = ParseOptions { preserve_parens: false, ..ParseOptions::default() };
    let parsed = Parser::new(&allocator, code, SourceType::mjs()).with_options(options).parse();
    let semantic = SemanticBuilder::new().with_build_nodes(true).build(&parsed.program).semantic;
    let scoping = semantic.scoping();
    let mut globals = scoping.root_unresolved_references().keys();
    if globals.any(|name| matches!(name.as_str(), "arguments" | "eval")) {
        return BTreeMap::new();
    }
    let exports = parsed.module_record.local_export_entries.iter().filter_map(|export| {
        let symbol = scoping.get_root_binding(export.local_name.name()?.as_str().into())?;
        let parameters = parameters(&semantic, symbol).filter(|it| it.rest.is_none())?;
        let mut reads = Reads::default();
        if let Some(first) = parameters.items.first() {
            Follower { semantic: &semantic, seen: HashSet::new() }.bind(
                &first.pattern,
                &mut reads,
                0,
            );
        }
        Some((export.export_name.span()?.source_text(code).into(), reads))
    });
    exports.collect()
}

/// `None` unless the variable holds one written-out function for good.
fn parameters<'a>(semantic: &Semantic<'a>, symbol: SymbolId) -> Option<&'a FormalParameters<'a>> {
    let scoping = semantic.scoping();
    if scoping.symbol_is_mutated(symbol) || !scoping.symbol_redeclarations(symbol).is_empty() {
        return None;
    }
    match semantic.symbol_declaration(symbol).kind() {
        AstKind::Function(function) => Some(&function.params),
        AstKind::VariableDeclarator(variable) => match (&variable.id, variable.init.as_ref()?) {
            (BindingPattern::BindingIdentifier(_), Expression::ArrowFunctionExpression(arrow)) => {
                Some(&arrow.params)
            }
            _ => None,
        },
        _ => None,
    }
}

struct Follower<'s, 'a> {
    semantic: &'s Semantic<'a>,
    seen: HashSet<SymbolId>,
}

impl<'a> Follower<'_, 'a> {
    /// The value that `reads` stands for is given to `pattern`.
    fn bind(&mut self, pattern: &BindingPattern, reads: &mut Reads, depth: usize) {
        match pattern {
            _ if depth > MAX_DEPTH => reads.is_whole = true,
            BindingPattern::BindingIdentifier(name) if self.seen.insert(name.symbol_id()) => {
                for reference in self.semantic.symbol_references(name.symbol_id()) {
                    self.follow(reference.node_id(), reads, depth + 1);
                }
            }
            BindingPattern::AssignmentPattern(defaulted) => {
                self.bind(&defaulted.left, reads, depth)
            }
            BindingPattern::ObjectPattern(object) if object.rest.is_none() => {
                for property in &object.properties {
                    match property.key.static_name().filter(|_| !property.computed) {
                        Some(name) => self.bind(&property.value, reads.member(&name), depth + 1),
                        None => reads.is_whole = true,
                    }
                }
            }
            _ => reads.is_whole = true,
        }
    }

    /// The expression `node` gives the value that `reads` stands for.
    fn follow(&mut self, node: NodeId, reads: &mut Reads, depth: usize) {
        let (user, kind) = self.user_of(node);
        match kind {
            _ if depth > MAX_DEPTH => reads.is_whole = true,
            AstKind::StaticMemberExpression(member) if !self.is_called(user) => {
                self.follow(user, reads.member(&member.property.name), depth + 1);
            }
            AstKind::VariableDeclarator(variable) => self.bind(&variable.id, reads, depth + 1),
            _ => reads.is_whole = true,
        }
    }

    fn user_of(&self, node: NodeId) -> (NodeId, AstKind<'a>) {
        let nodes = self.semantic.nodes();
        match nodes.parent_kind(node) {
            AstKind::ChainExpression(_) => self.user_of(nodes.parent_id(node)),
            kind => (nodes.parent_id(node), kind),
        }
    }

    /// A method gets its object as `this`.
    fn is_called(&self, member: NodeId) -> bool {
        let span = self.semantic.nodes().kind(member).span();
        match self.user_of(member).1 {
            AstKind::CallExpression(call) => call.callee.span().contains_inclusive(span),
            AstKind::TaggedTemplateExpression(_) => true,
            _ => false,
        }
    }
}

impl Reads {
    fn member(&mut self, name: &str) -> &mut Self {
        // Only `JSON.parse` makes an ordinary member of this name.
        self.is_whole |= name == "__proto__";
        self.members.entry(name.into()).or_default()
    }
}
