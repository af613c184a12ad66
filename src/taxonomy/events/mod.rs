//! The declaration of every event type, a few namespaces to a file.

mod agent;
mod calls;
mod connections;
mod conversation;
mod data;
mod human;
mod scheduling;

pub use {agent::*, calls::*, connections::*, conversation::*, data::*, human::*, scheduling::*};

pub(super) const NAMESPACES: &[&[super::TypeInfo]] = &[
    calls::TYPES,
    conversation::TYPES,
    agent::TYPES,
    data::TYPES,
    scheduling::TYPES,
    human::TYPES,
    connections::TYPES,
];
