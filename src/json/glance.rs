//! Accepts a valid object up to 64 tokens at a time, with masks in place of a branch for each token.
//!
//! It never refuses: whatever it is not sure of is walked token by token, to name the fault.

use super::atom;
use super::scanner::Scanner;
use super::vectors::{BLOCK, Kinds, Position, Scanned, Vectors, Work, run_with_best_vectors};

/// The most positions that are noted.
pub(super) const MAX_NOTED: usize = BLOCK / 2;

/// The positions of the object's own colons and commas. The second half is room for a whole
/// window's to be written at once.
pub(super) type Notes = [Position; 2 * MAX_NOTED];

/// If `text` is surely a valid object: how many positions it has for the notes. They are right if
/// they are not too many, and the text is under 64 KiB.
#[inline(always)]
pub(super) fn glance(text: &str, notes: &mut Notes) -> Option<usize> {
    let mut text = text.as_bytes();
    while let [rest @ .., last] = text
        && is_space(last)
    {
        std::hint::cold_path();
        text = rest;
    }
    run_with_best_vectors(Glance { text, notes })
}

pub(super) struct Glance<'a> {
    pub text: &'a [u8],
    pub notes: &'a mut Notes,
}

impl Work for Glance<'_> {
    type Output = Option<usize>;

    #[inline(always)]
    fn run(self, vectors: impl Vectors) -> Option<usize> {
        let Self { text, notes } = self;
        let object @ [b'{', .., b'}'] = text else { return None };
        let mut scanner = Scanner::new(&object[..object.len() - 1], 1);
        let mut progress = Progress::new(object, notes);
        let (first, None) = scanner.scan(vectors) else { return None };
        let (mut window, mut next) = fill(vectors, first, &mut scanner)?;
        // Most objects have one window, and with nothing to carry over it compiles to less.
        if next.is_none() {
            let kinds = vectors.kinds(&window);
            if has_only_strings(&kinds) && scanner.unclosed_string().is_none() {
                return progress.note(vectors, &window, kinds.colons | kinds.commas);
            }
            return progress.finish(vectors, &window, &scanner);
        }
        while let Some(first) = next {
            progress.check(vectors, &window)?;
            (window, next) = fill(vectors, first, &mut scanner)?;
        }
        progress.finish(vectors, &window, &scanner)
    }
}

/// A window from `first` on, and the block that it had no room for.
#[inline(always)]
fn fill<V: Vectors>(
    vectors: V,
    first: Scanned<V>,
    scanner: &mut Scanner,
) -> Option<(V::Window, Option<Scanned<V>>)> {
    let mut window = vectors.window(&first);
    while !scanner.is_done() {
        scanner.pass_string(vectors);
        let (scanned, None) = scanner.scan(vectors) else { return None };
        if !vectors.widen(&mut window, &scanned) {
            return Some((window, Some(scanned)));
        }
    }
    Some((window, None))
}

/// Whether the tokens are `":"` one or more times, with commas between and with no gaps. More than
/// half of an agent's payloads are like that.
#[inline(always)]
fn has_only_strings(kinds: &Kinds) -> bool {
    let of_each_four = |bits: u64| bits * 0x1111_1111_1111_1111;
    let next = kinds.all.wrapping_add(1);
    let wrong = kinds.quotes ^ kinds.all & of_each_four(0b0101)
        | kinds.colons ^ kinds.all & of_each_four(0b0010)
        | kinds.commas ^ kinds.all & of_each_four(0b1000)
        | kinds.all & next;
    wrong == 0 && next & of_each_four(0b1000) != 0
}

/// What carries over from one window to the next, inside the object's own braces.
struct Progress<'a> {
    object: &'a [u8],
    notes: &'a mut Notes,
    noted: usize,
    /// A 1, and under it a bit for each open container: whether it is an object.
    nesting: u64,
    key: Next,
    colon: Next,
    value: Next,
    after_separator: Next,
    after_atom: Next,
}

const OUTERMOST: u64 = 0b11;

/// Follows tokens to the next one. It is set while that is in a later window.
struct Next(bool);

impl Next {
    /// The sum carries each bit of `these` over any gap after it.
    #[inline(always)]
    fn after(&mut self, these: u64, all: u64) -> u64 {
        let sum;
        (sum, self.0) = these.carrying_add(these | !all, self.0);
        sum & all
    }
}

/// Tokens by the container that is open after them.
struct Places {
    in_objects: u64,
    outermost: u64,
}

impl<'a> Progress<'a> {
    #[inline(always)]
    fn new(object: &'a [u8], notes: &'a mut Notes) -> Self {
        Self {
            object,
            notes,
            noted: 0,
            nesting: OUTERMOST,
            key: Next(true),
            colon: Next(false),
            value: Next(false),
            after_separator: Next(false),
            after_atom: Next(false),
        }
    }

    /// Checks that keys, colons and values stand just where they are due, which leaves only the
    /// places after values for commas.
    #[inline(always)]
    fn check<V: Vectors>(&mut self, vectors: V, window: &V::Window) -> Option<()> {
        let kinds @ Kinds { all, quotes, colons, commas, openers, closers, .. } =
            vectors.kinds(window);
        let Places { in_objects, outermost } = self.follow_brackets(&kinds)?;
        self.note(vectors, window, (colons | commas) & outermost)?;

        let atom_bytes = all & !(quotes | colons | commas | openers | closers);
        let mut atoms = atom_bytes & !self.after_atom.after(atom_bytes, all);
        // A closing bracket may stand where an entry is due, unless a separator comes before it.
        let entries = openers | commas;
        let keys = self.key.after(entries & in_objects, all) & !closers;
        let values = self.value.after(entries & !in_objects | colons, all) & !closers;
        let misplaced = keys & !quotes
            | colons ^ self.colon.after(keys, all)
            | values ^ (quotes & !keys | openers | atoms)
            | closers & self.after_separator.after(colons | commas, all);
        while atoms != 0 {
            self.check_atom(vectors.position(window, atoms.trailing_zeros()))?;
            atoms &= atoms - 1;
        }
        (misplaced == 0).then_some(())
    }

    /// Gives the number noted so far.
    #[inline(always)]
    fn note<V: Vectors>(&mut self, vectors: V, window: &V::Window, marks: u64) -> Option<usize> {
        vectors.positions(
            window,
            marks,
            self.notes[self.noted.min(MAX_NOTED)..].first_chunk_mut()?,
        );
        self.noted += marks.count_ones() as usize;
        Some(self.noted)
    }

    /// One by one, as a window has few.
    #[inline(always)]
    fn follow_brackets(&mut self, kinds: &Kinds) -> Option<Places> {
        let mut places = self.places();
        let mut brackets = kinds.openers | kinds.closers;
        while brackets != 0 {
            let bit = brackets & brackets.wrapping_neg();
            let is_brace = u64::from(kinds.braces & bit != 0);
            if kinds.openers & bit != 0 {
                self.nesting = self.nesting.checked_mul(2)? | is_brace;
            } else if self.nesting & 1 == is_brace && self.nesting != OUTERMOST {
                self.nesting >>= 1;
            } else {
                return None;
            }
            let (before, after) = (bit - 1, self.places());
            places.in_objects = places.in_objects & before | after.in_objects & !before;
            places.outermost = places.outermost & before | after.outermost & !before;
            brackets ^= bit;
        }
        Some(places)
    }

    /// As they are if no bracket follows.
    #[inline(always)]
    fn places(&self) -> Places {
        let all_if = |holds: bool| u64::from(holds).wrapping_neg();
        Places {
            in_objects: all_if(self.nesting & 1 == 1),
            outermost: all_if(self.nesting == OUTERMOST),
        }
    }

    /// A number or a word must take in every token up to the next comma or closing bracket.
    #[inline(always)]
    fn check_atom(&self, at: usize) -> Option<()> {
        let rest = &self.object[atom::end(self.object, at).ok()?..];
        matches!(rest.iter().find(|byte| !is_space(byte))?, b',' | b'}' | b']').then_some(())
    }

    #[inline(always)]
    fn finish<V: Vectors>(
        mut self,
        vectors: V,
        last: &V::Window,
        scanner: &Scanner,
    ) -> Option<usize> {
        self.check(vectors, last)?;
        let is_whole = self.nesting == OUTERMOST && !self.colon.0 && !self.after_separator.0;
        (is_whole && scanner.unclosed_string().is_none()).then_some(self.noted)
    }
}

#[inline(always)]
fn is_space(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b'\r')
}
