//! Ties scripts, timers and sockets to an agent's lifecycle.

use std::sync::{Arc, Mutex, Weak};
use std::time::Instant;

use super::engine::Role;
use super::io::Owned;
use super::lambda::Lambda;
use super::sockets::Socket;
use super::source::Program;
use super::tap::ScriptTap;
use super::timers;
use super::world::{Commons, Settings, World};
use crate::agent::{Resolver, Runtime, ServiceProvider, Services, Start, TapSite};
use crate::config::{AgentConfig, ConfigError, TimerConfig, WsConfig};
use crate::publish::Scope;
use crate::sync::lock;
use crate::tap::Handler;

#[derive(Default)]
pub(crate) struct Scripts(Arc<Commons>);

impl ServiceProvider for Scripts {
    fn services(&self, config: &AgentConfig, runtime: &Runtime) -> Box<dyn Services> {
        let world = Arc::new(World::new(self.0.clone(), config, runtime));
        Box::new(AgentServices { world, running: Mutex::default() })
    }
}

struct AgentServices {
    world: Arc<World>,
    running: Mutex<Running>,
}

#[derive(Default)]
struct Running {
    timers: Vec<(TimerConfig, Owned)>,
    sockets: Vec<Socket>,
    /// Each belongs to its tap or socket.
    lambdas: Vec<Weak<Lambda>>,
    is_ending: bool,
}

impl AgentServices {
    fn lambda(&self, name: &str, role: Role, config: &AgentConfig) -> Result<Arc<Lambda>, String> {
        let program = Program::open(name, config.folder.as_deref())?;
        let lambda = Arc::new(Lambda::new(program, role, self.world.clone())?);
        let lambdas = &mut lock(&self.running).lambdas;
        lambdas.retain(|lambda| lambda.strong_count() > 0);
        lambdas.push(Arc::downgrade(&lambda));
        Ok(lambda)
    }

    fn has_outdated(&self, role: &Role) -> bool {
        // A lambda that was replaced may still be draining, so only the latest one counts.
        let lambdas = lock(&self.running).lambdas.clone();
        let latest = lambdas.iter().rev().filter_map(Weak::upgrade).find(|it| it.serves_as(role));
        latest.is_some_and(|lambda| lambda.is_outdated())
    }

    fn socket_lambda(
        &self,
        socket: &WsConfig,
        config: &AgentConfig,
    ) -> Result<Option<Arc<Lambda>>, ConfigError> {
        let role = Role::Socket(socket.id.clone());
        let is_running = lock(&self.running).sockets.iter().any(|old| old.config == *socket);
        let is_running = is_running && !self.has_outdated(&role);
        let name = socket.lambda.as_ref().filter(|_| !is_running);
        let lambda = name.map(|name| self.lambda(name, role, config));
        let checked = Socket::check(socket).and_then(|()| lambda.transpose());
        checked.map_err(|fault| config.ws_error(&socket.id, fault))
    }

    /// What the config leaves as it was goes on undisturbed.
    fn start(&self, timers: Vec<TimerConfig>, sockets: Vec<(WsConfig, Option<Arc<Lambda>>)>) {
        let running = &mut *lock(&self.running);
        if running.is_ending {
            return;
        }
        running.timers.retain(|(old, _)| timers.contains(old));
        for timer in timers {
            if !running.timers.iter().any(|(old, _)| *old == timer) {
                running.timers.push((timer.clone(), timers::start(timer, &self.world)));
            }
        }
        running.sockets.retain(|old| {
            sockets.iter().any(|(socket, new_lambda)| *socket == old.config && new_lambda.is_none())
        });
        for (socket, lambda) in sockets {
            if !running.sockets.iter().any(|old| old.config == socket) {
                running.sockets.push(Socket::open(socket, lambda, self.world.clone()));
            }
        }
        running.lambdas.iter().filter_map(Weak::upgrade).for_each(|lambda| lambda.warm());
    }
}

impl Resolver for AgentServices {
    fn resolve(&self, site: &TapSite) -> Option<Result<Box<dyn Handler>, String>> {
        Program::is_named_by(&site.tap.lambda).then(|| {
            let role = Role::Tap(site.tap.name.clone());
            Ok(Box::new(ScriptTap(self.lambda(&site.tap.lambda, role, site.config)?)) as _)
        })
    }

    fn name(&self) -> Option<&str> {
        None
    }
}

impl Services for AgentServices {
    fn attach(&self, scope: &Scope) {
        self.world.scope.get_or_init(|| scope.clone());
    }

    fn prepare(&self, config: &AgentConfig) -> Result<Start<'_>, ConfigError> {
        let with_lambda =
            |socket: &WsConfig| Ok((socket.clone(), self.socket_lambda(socket, config)?));
        let sockets = config.ws_connections.iter().map(with_lambda);
        let sockets = sockets.collect::<Result<_, ConfigError>>()?;
        let (timers, settings) = (config.timers.clone(), Settings::of(config));
        Ok(Box::new(move || {
            self.world.follow(settings);
            self.start(timers, sockets);
        }))
    }

    fn is_outdated(&self, tap: &str) -> bool {
        self.has_outdated(&Role::Tap(tap.into()))
    }

    fn wind_down(&self) {
        let running = &mut *lock(&self.running);
        running.is_ending = true;
        running.timers.clear();
        running.sockets.iter().for_each(Socket::stop_reading);
    }

    fn wait_idle(&self, deadline: Option<Instant>) {
        let readers: Vec<_> = lock(&self.running).sockets.iter().map(Socket::reader).collect();
        readers.iter().for_each(|reader| reader.wait_idle(deadline));
    }

    fn stop(&self) {
        let running = &mut *lock(&self.running);
        running.lambdas.iter().filter_map(Weak::upgrade).for_each(|lambda| lambda.stop());
        running.sockets.clear();
        self.world.database.close();
    }
}
