//! What JavaScript's values inherit. A filter cannot call most of it, but it can see it:
//! `event.payload.input.search` is truthy when `input` is a string.

use std::sync::LazyLock;

use foldhash::HashSet;

/// The properties of one of JavaScript's prototypes (as of ES2023), each as `name/length`.
#[derive(Clone, Copy)]
pub(super) struct Prototype {
    constructor: &'static str,
    methods: &'static str,
}

pub(super) static OBJECT: Prototype = Prototype {
    constructor: "Object/1",
    methods: "hasOwnProperty/1 isPrototypeOf/1 propertyIsEnumerable/1 toLocaleString/0 \
        toString/0 valueOf/0 __defineGetter__/2 __defineSetter__/2 __lookupGetter__/1 \
        __lookupSetter__/1",
};
pub(super) static STRING: Prototype = Prototype {
    constructor: "String/1",
    methods: "anchor/1 at/1 big/0 blink/0 bold/0 charAt/1 charCodeAt/1 codePointAt/1 concat/1 \
        endsWith/1 fixed/0 fontcolor/1 fontsize/1 includes/1 indexOf/1 isWellFormed/0 italics/0 \
        lastIndexOf/1 link/1 localeCompare/1 match/1 matchAll/1 normalize/0 padEnd/1 padStart/1 \
        repeat/1 replace/2 replaceAll/2 search/1 slice/2 small/0 split/2 startsWith/1 strike/0 \
        sub/0 substr/2 substring/2 sup/0 toLocaleLowerCase/0 toLocaleUpperCase/0 toLowerCase/0 \
        toString/0 toUpperCase/0 toWellFormed/0 trim/0 trimEnd/0 trimStart/0 valueOf/0",
};
pub(super) static ARRAY: Prototype = Prototype {
    constructor: "Array/1",
    methods: "at/1 concat/1 copyWithin/2 entries/0 every/1 fill/1 filter/1 find/1 findIndex/1 \
        findLast/1 findLastIndex/1 flat/0 flatMap/1 forEach/1 includes/1 indexOf/1 join/1 keys/0 \
        lastIndexOf/1 map/1 pop/0 push/1 reduce/1 reduceRight/1 reverse/0 shift/0 slice/2 some/1 \
        sort/1 splice/2 toLocaleString/0 toReversed/0 toSorted/1 toSpliced/2 toString/0 \
        unshift/1 values/0 with/2",
};
pub(super) static NUMBER: Prototype = Prototype {
    constructor: "Number/1",
    methods: "toExponential/1 toFixed/1 toLocaleString/0 toPrecision/1 toString/1 valueOf/0",
};
pub(super) static BOOLEAN: Prototype =
    Prototype { constructor: "Boolean/1", methods: "toString/0 valueOf/0" };
pub(super) static REGEX: Prototype =
    Prototype { constructor: "RegExp/2", methods: "compile/2 exec/1 test/1 toString/0" };
pub(super) static FUNCTION: Prototype =
    Prototype { constructor: "Function/1", methods: "apply/2 bind/1 call/1 toString/0" };

/// An inherited function. Each has its own address, which is its identity.
#[derive(Clone, Copy)]
pub(super) struct Native(&'static str);

impl Prototype {
    /// The function called `name` here or on `Object.prototype`.
    pub fn get(self, name: &str) -> Option<Native> {
        let name = match name {
            "constructor" => return Some(Native(self.constructor)),
            "trimLeft" => "trimStart",
            "trimRight" => "trimEnd",
            name => name,
        };
        self.all().find(|native| native.name() == name)
    }

    fn all(self) -> impl Iterator<Item = Native> {
        self.methods.split(' ').chain(OBJECT.methods.split(' ')).map(Native)
    }
}

pub(super) fn is_on_objects(name: &str) -> bool {
    is_inheritable(name) && (name == "__proto__" || OBJECT.get(name).is_some())
}

/// Whether an object, array, string, number or boolean can inherit a property of this name.
pub(super) fn is_inheritable(name: &str) -> bool {
    static NAMES: LazyLock<HashSet<&str>> = LazyLock::new(|| {
        let methods =
            [STRING, ARRAY, NUMBER].into_iter().flat_map(Prototype::all).map(Native::name);
        methods.chain(["__proto__", "constructor", "trimLeft", "trimRight"]).collect()
    });
    NAMES.contains(name)
}

impl Native {
    pub fn name(self) -> &'static str {
        &self.0[..self.0.len() - 2]
    }

    pub fn length(self) -> u8 {
        self.0.as_bytes()[self.0.len() - 1] - b'0'
    }

    pub fn is_constructor(self) -> bool {
        self.0.starts_with(char::is_uppercase)
    }

    pub fn is(self, other: Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}
