//! A bare engine that can import a program's modules, and nothing else.

use std::sync::Arc;
use std::thread;

use rquickjs::loader::{ImportAttributes, Loader, Resolver};
use rquickjs::{Context, Ctx, Error, Exception, Module, Runtime};

use crate::script::source::Program;

pub(super) const MEMORY_BYTES: usize = 128 << 20;
/// The thread's stack, and how much of it JavaScript may use.
pub(super) const STACK_BYTES: usize = 8 << 20;
const SCRIPT_STACK_BYTES: usize = 4 << 20;

/// Our own modules. No script can import them, as its imports start with a dot.
const ENTRY: &str = "umbilical:entry";
const MAIN: &str = "umbilical:main";
const STOP: &str = "umbilical:stop";

#[derive(Clone)]
struct Imports(Arc<Program>);

impl Resolver for Imports {
    fn resolve<'js>(
        &mut self,
        ctx: &Ctx<'js>,
        base: &str,
        name: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> rquickjs::Result<String> {
        let module = match (base, name) {
            (ENTRY, STOP) => return Ok(STOP.into()),
            (ENTRY, MAIN) => self.0.main(),
            _ => self.0.import(base, name),
        };
        module
            .map(|module| module.name.clone())
            .map_err(|fault| Exception::throw_message(ctx, &fault))
    }
}

impl Loader for Imports {
    fn load<'js>(
        &mut self,
        ctx: &Ctx<'js>,
        name: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> rquickjs::Result<Module<'js>> {
        let module = self.0.module(name);
        Module::declare(ctx.clone(), name, module.as_ref().map_or("throw 0", |module| &module.code))
    }
}

pub(super) fn new_context(program: &Arc<Program>) -> rquickjs::Result<Context> {
    let runtime = Runtime::new()?;
    runtime.set_memory_limit(MEMORY_BYTES);
    runtime.set_max_stack_size(SCRIPT_STACK_BYTES);
    runtime.set_loader(Imports(program.clone()), Imports(program.clone()));
    Context::full(&runtime)
}

/// A module that runs `first`, then the program, and exports the lambda as `lambda`.
pub(super) fn entry<'js>(
    ctx: &Ctx<'js>,
    program: &Program,
    first: &str,
) -> rquickjs::Result<Module<'js>> {
    let function = &program.function;
    let code = format!(
        "{first} import {{ {function} as found }} from '{MAIN}'; export const lambda = found;"
    );
    Module::declare(ctx.clone(), ENTRY, code)
}

/// Finds missing files, missing exports and syntax errors, and runs none of the program: the engine
/// links all modules before it evaluates the first, which throws.
pub(in crate::script) fn check(program: &Arc<Program>) -> Result<(), String> {
    let link = || {
        new_context(program).map_err(|error| error.to_string())?.with(|ctx| {
            let linked = entry(&ctx, program, &format!("import '{STOP}';")).and_then(Module::eval);
            linked.map(drop).map_err(|error| describe(&ctx, error, program))
        })
    };
    thread::scope(|scope| {
        let work = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, link);
        let work = work.map_err(|error| format!("the system refused a thread: {error}"))?;
        work.join().unwrap_or_else(|_| Err("the engine panicked".into()))
    })
}

fn describe(ctx: &Ctx, error: Error, program: &Program) -> String {
    let Some(thrown) = ctx.catch().into_exception() else { return error.to_string() };
    let parts = [thrown.message(), thrown.stack()].map(Option::unwrap_or_default);
    program.with_true_places(&parts.join("\n")).replace("\n    at ", " at ")
}
