//! From source text to a tree. Whatever the language lacks is refused here, with a hint.

mod calls;
mod hints;
mod lexer;

use super::constant::Constant;
use super::error::{Compiled, refuse};
use super::regex::{Allowance, Regex};
use super::tree::{Binary, Expr, Kind, Logic, Unary};
use lexer::{Lexer, Token};

const MAX_SOURCE_BYTES: usize = 16 << 10;
const MAX_LEVELS: usize = 64;

pub(super) fn parse(source: &str) -> Compiled<Expr> {
    if source.len() > MAX_SOURCE_BYTES {
        let message = format!("the expression has {} bytes; the limit is 16 KiB", source.len());
        return refuse(MAX_SOURCE_BYTES, &message, "split it over several filters");
    }
    let lexer = Lexer::new(source)?;
    let mut parser = Parser { lexer, locals: Vec::new(), level: 0, regexes: Allowance::new() };
    let tree = parser.conditional()?;
    if parser.lexer.token != Token::End {
        return hints::unexpected(&parser.lexer, "an operator");
    }
    Ok(tree)
}

struct Parser<'s> {
    lexer: Lexer<'s>,
    /// The parameters in scope, outermost first.
    locals: Vec<&'s str>,
    level: usize,
    regexes: Allowance,
}

fn too_deep<T>(offset: usize) -> Compiled<T> {
    let hint = "flatten it; lists joined by `&&` or `||` and `[…].includes(x)` can be any length";
    refuse(offset, "the expression is nested more than 64 levels deep", hint)
}

/// How tightly an operator binds.
fn precedence(operator: Binary) -> u8 {
    use Binary as B;
    match operator {
        B::Equal | B::NotEqual | B::Identical | B::NotIdentical => 0,
        B::Less | B::LessOrEqual | B::Greater | B::GreaterOrEqual | B::In => 1,
        B::Add | B::Subtract => 2,
        B::Multiply | B::Divide | B::Remainder => 3,
        B::Power => 4,
    }
}

impl Parser<'_> {
    /// A node from `start` to the last token read.
    fn node(&self, start: usize, mut kind: Kind) -> Compiled<Expr> {
        let height = kind.children().iter().map(|child| child.height + 1).max().unwrap_or(0);
        if height > MAX_LEVELS {
            return too_deep(self.lexer.previous_end - 1);
        }
        Ok(Expr { kind, span: start..self.lexer.previous_end, height })
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Compiled<T>) -> Compiled<T> {
        if self.level == MAX_LEVELS {
            return too_deep(self.lexer.start);
        }
        self.level += 1;
        let parsed = parse(self);
        self.level -= 1;
        parsed
    }

    fn expect(&mut self, mark: &str) -> Compiled<()> {
        if self.lexer.eat(mark)? {
            return Ok(());
        }
        hints::unexpected(&self.lexer, &format!("`{mark}`"))
    }

    /// Items up to and including `closer`, with commas between and perhaps after them.
    fn list(
        &mut self,
        closer: &str,
        mut item: impl FnMut(&mut Self) -> Compiled<()>,
    ) -> Compiled<()> {
        while !self.lexer.eat(closer)? {
            item(self)?;
            if !self.lexer.eat(",")? {
                return self.expect(closer);
            }
        }
        Ok(())
    }

    fn expressions(&mut self, closer: &str) -> Compiled<Vec<Expr>> {
        let mut all = Vec::new();
        self.list(closer, |parser| parser.expression().map(|one| all.push(one)))?;
        Ok(all)
    }

    fn expression(&mut self) -> Compiled<Expr> {
        self.nested(Self::conditional)
    }

    fn conditional(&mut self) -> Compiled<Expr> {
        let start = self.lexer.start;
        let test = self.logic()?;
        if !self.lexer.eat("?")? {
            return Ok(test);
        }
        let then = self.expression()?;
        self.expect(":")?;
        let otherwise = self.expression()?;
        self.node(start, Kind::Conditional(Box::new([test, then, otherwise])))
    }

    fn logic(&mut self) -> Compiled<Expr> {
        let start = self.lexer.start;
        let first = self.binary(0)?;
        let logic = if self.lexer.text() == "??" {
            self.series(start, first, Logic::Coalesce)?
        } else {
            let first = self.series(start, first, Logic::And)?;
            self.series(start, first, Logic::Or)?
        };
        if matches!(self.lexer.text(), "??" | "&&" | "||") {
            let message = "`??` cannot be mixed with `&&` or `||`";
            return refuse(self.lexer.start, message, "add parentheses, as in `(a ?? b) || c`");
        }
        Ok(logic)
    }

    /// Operands joined by one operator make one level, however many there are.
    fn series(&mut self, start: usize, first: Expr, logic: Logic) -> Compiled<Expr> {
        let mark = match logic {
            Logic::And => "&&",
            Logic::Or => "||",
            Logic::Coalesce => "??",
        };
        if self.lexer.text() != mark {
            return Ok(first);
        }
        let mut operands = vec![first];
        while self.lexer.eat(mark)? {
            let start = self.lexer.start;
            let operand = self.binary(0)?;
            operands.push(match logic {
                Logic::Or => self.series(start, operand, Logic::And)?,
                _ => operand,
            });
        }
        self.node(start, Kind::Logic(logic, operands))
    }

    fn binary(&mut self, loosest: u8) -> Compiled<Expr> {
        let start = self.lexer.start;
        let mut left = self.unary()?;
        while let Some(operator) = Binary::named(self.lexer.text())
            && precedence(operator) >= loosest
        {
            self.lexer.advance()?;
            let tighter = precedence(operator) + u8::from(operator != Binary::Power);
            let right = match operator {
                Binary::Power => self.nested(|parser| parser.binary(tighter))?,
                _ => self.binary(tighter)?,
            };
            left = self.node(start, Kind::Binary(operator, Box::new([left, right])))?;
        }
        Ok(left)
    }

    fn unary(&mut self) -> Compiled<Expr> {
        let start = self.lexer.start;
        let operator = match self.lexer.text() {
            "!" => Unary::Not,
            "-" => Unary::Minus,
            "+" => Unary::Plus,
            "typeof" => Unary::TypeOf,
            _ => return self.chain(),
        };
        self.lexer.advance()?;
        let operand = self.nested(Self::unary)?;
        if self.lexer.text() == "**" {
            let hint = "add parentheses: `(-a) ** b` or `-(a ** b)`";
            return refuse(start, "a unary operator before `**` is ambiguous", hint);
        }
        self.node(start, Kind::Unary(operator, Box::new(operand)))
    }

    fn primary(&mut self) -> Compiled<Expr> {
        let start = self.lexer.start;
        if self.lexer.eat("(")? {
            let inner = self.expression()?;
            self.expect(")")?;
            return Ok(inner);
        }
        let kind = match self.lexer.text() {
            "[" => {
                self.lexer.advance()?;
                Kind::Array(self.expressions("]")?)
            }
            "`" => self.template()?,
            _ if self.lexer.token == Token::Name => self.name()?,
            _ => self.literal()?,
        };
        self.node(start, kind)
    }

    fn literal(&mut self) -> Compiled<Kind> {
        let start = self.lexer.start;
        let kind = match &self.lexer.token {
            Token::Number(number) => Kind::Constant(Constant::Number(*number)),
            Token::String(string) => Kind::Constant(Constant::String(string.as_str().into())),
            _ if self.lexer.text().starts_with('/') => {
                let (pattern, flags) = self.lexer.regex()?;
                Kind::Regex(Box::new(Regex::new(pattern, flags, start + 1, &mut self.regexes)?))
            }
            _ => return hints::unexpected(&self.lexer, "a value"),
        };
        self.lexer.advance()?;
        Ok(kind)
    }

    fn template(&mut self) -> Compiled<Kind> {
        let opening = self.lexer.start;
        let mut parts = Vec::new();
        loop {
            let start = self.lexer.start;
            let (text, continues) = self.lexer.template_text(opening)?;
            parts.push(self.node(start, Kind::Constant(Constant::String(text.into())))?);
            if !continues {
                return Ok(Kind::Template(parts));
            }
            parts.push(self.expression()?);
            if self.lexer.text() != "}" {
                return hints::unexpected(&self.lexer, "`}`");
            }
        }
    }

    fn name(&mut self) -> Compiled<Kind> {
        let name = self.lexer.text();
        let kind = match (self.locals.iter().rposition(|local| *local == name), name) {
            (Some(place), _) => Kind::Local(place),
            (_, "event") => Kind::Event,
            (_, "true" | "false") => Kind::Constant(Constant::Bool(name == "true")),
            (_, "null") => Kind::Constant(Constant::Null),
            (_, "undefined") => Kind::Constant(Constant::Undefined),
            (_, "NaN") => Kind::Constant(Constant::Number(f64::NAN)),
            (_, "Infinity") => Kind::Constant(Constant::Number(f64::INFINITY)),
            _ => return self.function_call(),
        };
        self.lexer.advance()?;
        Ok(kind)
    }
}
