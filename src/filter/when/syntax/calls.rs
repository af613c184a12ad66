//! Property reads, calls, and the functions that calls take.

use super::lexer::Token;
use super::{Parser, hints};
use crate::filter::when::Throw;
use crate::filter::when::constant::Constant;
use crate::filter::when::error::{Compiled, excerpt, refuse};
use crate::filter::when::escape::is_line_break;
use crate::filter::when::regex::Regex;
use crate::filter::when::tree::{
    Call, Callback, Expr, Function, Key, Kind, Link, Method, Pattern, Step,
};

impl<'s> Parser<'s> {
    pub(super) fn chain(&mut self) -> Compiled<Expr> {
        let start = self.lexer.start;
        let base = self.primary()?;
        let mut links = Vec::new();
        while matches!(self.lexer.text(), "." | "?." | "[") {
            let link = self.link(start, links.last())?;
            links.push(link);
        }
        if self.lexer.text() == "(" {
            let hint = "call a method by its name, as in `text.includes('x')`";
            return refuse(self.lexer.start, "this value cannot be called", hint);
        }
        if links.is_empty() { Ok(base) } else { self.node(start, Kind::Chain(base.into(), links)) }
    }

    fn link(&mut self, chain_start: usize, previous: Option<&Link>) -> Compiled<Link> {
        let is_optional = self.lexer.eat("?.")?;
        let is_dotted = !is_optional && self.lexer.eat(".")?;
        let at = self.lexer.start;
        let key = if !is_dotted && self.lexer.eat("[")? {
            let index = self.expression()?;
            self.expect("]")?;
            match index.constant() {
                Some(Constant::String(name)) => Key::new(name),
                Some(Constant::Number(number)) => Key::new(ryu_js::Buffer::new().format(*number)),
                _ => return Ok(Link { is_optional, step: Step::Index(index) }),
            }
        } else {
            Key::new(self.word("a property name")?)
        };
        let is_of_constructor = matches!(
            previous, Some(Link { step: Step::Key(of), .. }) if &*of.name == "constructor"
        );
        if &*key.name == "__proto__" || is_of_constructor && &*key.name != "name" {
            let hint = "test a value's type with `typeof` or `Array.isArray`";
            return refuse(at, "prototypes and constructors cannot be inspected", hint);
        }
        let callee = &self.lexer.source[chain_start..self.lexer.previous_end];
        let mut ahead = self.lexer.clone();
        let is_optional_call = ahead.eat("?.")?;
        if !ahead.eat("(")? {
            return Ok(Link { is_optional, step: Step::Key(key) });
        }
        self.lexer = ahead;
        let mut call = self.method_call(at, key, callee)?;
        call.is_optional = is_optional_call;
        Ok(Link { is_optional, step: Step::Call(call) })
    }

    fn word(&mut self, expected: &str) -> Compiled<&'s str> {
        if self.lexer.token != Token::Name {
            return hints::unexpected(&self.lexer, expected);
        }
        let word = self.lexer.text();
        self.lexer.advance()?;
        Ok(word)
    }

    fn method_call(&mut self, at: usize, key: Key, callee: &str) -> Compiled<Box<Call>> {
        let Some(method) = Method::named(&key.name) else {
            return hints::unknown_method(at, &key.name);
        };
        let opening = self.lexer.clone();
        let (mut arguments, mut callback) = (Vec::new(), None);
        let callback_place =
            if method.replaces() { Some(1) } else { method.iterates().then_some(0) };
        self.list(")", |parser| {
            if callback.is_none() && callback_place == Some(arguments.len()) {
                callback = parser.callback()?;
                if callback.is_some() {
                    return Ok(());
                }
                if method.iterates() {
                    return hints::not_a_callback(&parser.lexer, &key.name);
                }
            }
            parser.expression().map(|argument| arguments.push(argument))
        })?;
        if method.iterates() && callback.is_none() {
            return hints::not_a_callback(&opening, &key.name);
        }
        if method == Method::ToString && !arguments.is_empty() {
            let hint = "convert the other side instead, as in `parseInt(text, 16)`";
            return refuse(at, "`toString` with a radix is not supported", hint);
        }
        if method == Method::Match {
            self.require_regex(at, arguments.first_mut())?;
        }
        let not_a_function = format!("TypeError: {} is not a function", excerpt(callee));
        Ok(Box::new(Call {
            key,
            method,
            is_optional: false,
            arguments,
            callback,
            needle: None,
            not_a_function: Throw::worded(not_a_function),
        }))
    }

    /// `match` reads a string as a regex, and every regex is checked before any event comes.
    fn require_regex(&mut self, at: usize, argument: Option<&mut Expr>) -> Compiled<()> {
        if let Some(Expr { kind, span, .. }) = argument {
            if let Kind::Constant(Constant::String(pattern)) = kind {
                let regex = Regex::new(pattern, "", span.start + 1, &mut self.regexes)?;
                *kind = Kind::Regex(Box::new(regex));
            }
            if matches!(kind, Kind::Regex(_)) {
                return Ok(());
            }
        }
        let hint = "write `.match(/…/)`, or look for a substring with `.includes(text)`";
        refuse(at, "`match` needs a literal pattern", hint)
    }

    fn function_name(&mut self) -> Compiled<Function> {
        let start = self.lexer.start;
        let mut name = self.lexer.text().to_owned();
        let is_namespace = hints::members_of(&name).next().is_some();
        if !is_namespace && Function::named(&name).is_none() {
            return hints::unknown_name(&self.lexer);
        }
        self.lexer.advance()?;
        if is_namespace && self.lexer.eat(".")? {
            name = format!("{name}.{}", self.word("a function name")?);
        }
        Function::named(&name).map_or_else(|| hints::unknown_function(start, &name), Ok)
    }

    pub(super) fn function_call(&mut self) -> Compiled<Kind> {
        let start = self.lexer.start;
        let function = self.function_name()?;
        if !self.lexer.eat("(")? {
            let hint = "call it, or pass it to an array method such as `filter`";
            return refuse(start, "a function cannot be used as a value", hint);
        }
        let arguments = self.expressions(")")?;
        if matches!(function, Function::Stringify | Function::Parse)
            && let Some(second) = arguments.get(1)
            && !matches!(second.constant(), Some(Constant::Null | Constant::Undefined))
        {
            let message = "replacers and revivers are not supported";
            return refuse(second.span.start, message, "pass `null`, or leave it out");
        }
        Ok(Kind::Call(function, arguments))
    }

    /// An arrow function or the name of a built-in one, if that is what comes next.
    fn callback(&mut self) -> Compiled<Option<Callback>> {
        let (start, outer) = (self.lexer.clone(), self.locals.len());
        if !self.locals.contains(&start.text())
            && start.token == Token::Name
            && let Ok(function) = self.function_name()
            && matches!(self.lexer.text(), "," | ")")
        {
            return Ok(Some(Callback::Function(function)));
        }
        self.lexer = start.clone();
        let callback = match self.parameters() {
            Ok(parameters) if self.lexer.text() == "=>" => Some(self.arrow(parameters, outer)?),
            _ => {
                self.lexer = start;
                None
            }
        };
        self.locals.truncate(outer);
        Ok(callback)
    }

    fn arrow(&mut self, parameters: Vec<Pattern>, outer: usize) -> Compiled<Callback> {
        let (at, names) = (self.lexer.start, &self.locals[outer..]);
        if self.lexer.source[self.lexer.previous_end..at].contains(is_line_break) {
            return refuse(at, "a line cannot start with `=>`", "move it to the line above");
        }
        if (1..names.len()).any(|index| names[..index].contains(&names[index])) {
            return refuse(at, "two parameters have the same name", "rename one of them");
        }
        let steps_before = self.lexer.steps;
        self.lexer.advance()?;
        if self.lexer.text() == "{" {
            let hint = "drop the braces and `return`: `item => item.size > 1`";
            return refuse(self.lexer.start, "a function's body must be an expression", hint);
        }
        let body = self.expression()?;
        let steps = self.lexer.steps - steps_before + parameters.iter().map(size).sum::<usize>();
        Ok(Callback::Arrow { parameters, body, steps })
    }

    fn parameters(&mut self) -> Compiled<Vec<Pattern>> {
        if !self.lexer.eat("(")? {
            return Ok(vec![self.binding()?]);
        }
        let mut patterns = Vec::new();
        self.list(")", |parser| parser.pattern().map(|pattern| patterns.push(pattern)))?;
        Ok(patterns)
    }

    fn pattern(&mut self) -> Compiled<Pattern> {
        if self.lexer.eat("[")? {
            let mut items = Vec::new();
            self.list("]", |parser| {
                let is_hole = parser.lexer.text() == ",";
                items.push(if is_hole { Pattern::Hole } else { parser.nested(Self::pattern)? });
                Ok(())
            })?;
            Ok(Pattern::Array(items))
        } else if self.lexer.eat("{")? {
            let mut members = Vec::new();
            self.list("}", |parser| {
                let shorthand = parser.lexer.clone();
                let key = Key::new(parser.word("a property name")?);
                if !parser.lexer.eat(":")? {
                    parser.lexer = shorthand;
                }
                parser.nested(Self::pattern).map(|pattern| members.push((key, pattern)))
            })?;
            Ok(Pattern::Object(members))
        } else {
            self.binding()
        }
    }

    fn binding(&mut self) -> Compiled<Pattern> {
        if hints::is_reserved(self.lexer.text()) {
            return hints::unexpected(&self.lexer, "a parameter");
        }
        let name = self.word("a parameter")?;
        self.locals.push(name);
        Ok(Pattern::Name)
    }
}

fn size(pattern: &Pattern) -> usize {
    1 + match pattern {
        Pattern::Name | Pattern::Hole => 0,
        Pattern::Array(items) => items.iter().map(size).sum(),
        Pattern::Object(members) => members.iter().map(|(_, pattern)| size(pattern)).sum(),
    }
}
